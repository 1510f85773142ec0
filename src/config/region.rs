//! The `[region.NAME]` tables.

use indexmap::IndexMap;
use serde::Deserialize;

use super::fault::{Fault, check_name, require};
use crate::model::{Datacenter, Region, limits};

/// The one region of a node that names none.
const DEFAULT_REGION: &str = "default";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with a name, as in [region.eu]")]
pub(super) struct Section {
    datacenters: Vec<String>,
    beacons: IndexMap<String, String>,
}

pub(super) fn check(
    mut sections: IndexMap<String, Section>,
) -> Result<(Vec<Region>, Vec<Datacenter>), Fault> {
    if sections.is_empty() {
        sections.insert(DEFAULT_REGION.to_owned(), Section::default());
    }
    let (mut regions, mut datacenters) = (Vec::new(), Vec::new());
    for (name, section) in sections {
        check_name(&name, &name)?;
        require(regions.len() < limits::REGIONS, &name, || {
            format!("a node has at most {} regions", limits::REGIONS)
        })?;
        let first = datacenters.len();
        section.add_to(&mut datacenters, regions.len()).map_err(|fault| fault.under(&name))?;
        regions.push(Region { name, sites: (first..datacenters.len()).collect() });
    }
    Ok((regions, datacenters))
}

impl Section {
    fn add_to(mut self, all: &mut Vec<Datacenter>, region: usize) -> Result<(), Fault> {
        for (name, address) in &self.beacons {
            let port = address.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
            require(
                self.datacenters.contains(name),
                name,
                || "is not one of the region's `datacenters`",
            )
            .and_then(|()| require(port.is_some(), name, || "must be \"host:port\""))
            .map_err(|fault| fault.under("beacons"))?;
        }
        for name in self.datacenters {
            check_name(&name, "datacenters")?;
            require(all.iter().all(|other| other.name != name), "datacenters", || {
                format!("{name:?} is listed twice")
            })?;
            require(all.len() < limits::DATACENTERS, "datacenters", || {
                format!("a node has at most {} data centres", limits::DATACENTERS)
            })?;
            all.push(Datacenter { beacon: self.beacons.swap_remove(&name), name, region });
        }
        Ok(())
    }
}
