//! Where there is room for a match. Any shard reserves here, without a lock.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::claim::Pool;
use crate::model::{MatchId, Provisioner, Rules, Sites, Time, limits};

/// The recent rate is counted in this many spans of this many seconds.
const SPANS: u64 = 12;
const SPAN_SECONDS: u64 = 5;

pub(super) struct Capacity {
    provisioner: Provisioner,
    /// One for the node, or with registered servers one for each of `yards`.
    pools: Box<[Pool]>,
    /// The first stands for no data centre. The rest are the node's, in order.
    yards: Box<[Yard]>,
}

#[derive(Default)]
struct Yard {
    /// An outside provisioner failed here, and is left alone until this time.
    full_until: AtomicU64,
    /// Each holds a span's number above the count of reservations in it.
    demand: [AtomicU64; SPANS as usize],
}

/// A room or a server's slot, in a data centre if the region has any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Berth {
    pub(super) site: Option<u8>,
    pub(super) room: u32,
}

impl Berth {
    pub(super) fn site(self) -> Option<usize> {
        self.site.map(usize::from)
    }
}

/// A data centre's place in a table that starts with one for none.
pub(super) fn yard_index(site: Option<usize>) -> usize {
    site.map_or(0, |site| site + 1)
}

impl Capacity {
    pub fn new(rules: &Rules) -> Self {
        let yards: Box<[Yard]> = (0..=rules.datacenters.len()).map(|_| Yard::default()).collect();
        let pools = match rules.fleet.provisioner {
            Provisioner::Servers => {
                yards.iter().map(|_| Pool::closed(Self::site_slots(rules) as usize)).collect()
            }
            Provisioner::Rooms | Provisioner::Webhook | Provisioner::Agones => {
                [Pool::new(rules.rooms as usize)].into()
            }
        };
        Self { provisioner: rules.fleet.provisioner, pools, yards }
    }

    /// The size of a data centre's pool of slots.
    pub fn site_slots(rules: &Rules) -> u32 {
        rules.rooms.min(limits::SITE_SLOTS)
    }

    pub fn pool(&self, site: Option<usize>) -> &Pool {
        &self.pools[if self.provisioner == Provisioner::Servers { yard_index(site) } else { 0 }]
    }

    pub fn reserve(&self, site: Option<usize>, id: MatchId, now: Time) -> Option<Berth> {
        let room = (!self.is_backing_off(site, now)).then(|| self.pool(site).take(id.0))??;
        let span = now.0 / 1_000_000 / SPAN_SECONDS;
        let count = |cell: u64| Some(if cell >> 32 >= span { cell + 1 } else { span << 32 | 1 });
        let cell = &self.yards[yard_index(site)].demand[(span % SPANS) as usize];
        cell.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count).ok();
        Some(Berth { site: site.map(|site| site as u8), room: room as u32 })
    }

    /// Counts a data centre as full for a while.
    pub fn back_off(&self, site: Option<usize>, now: Time, span: Duration) {
        self.yards[yard_index(site)].full_until.fetch_max((now + span).0, Ordering::Relaxed);
    }

    /// Those of `sites` in which a server is to be had.
    pub fn open_sites(&self, sites: Sites, now: Time) -> Sites {
        sites.iter().filter(|&site| !self.is_full(Some(site), now)).collect()
    }

    /// Whether no server is to be had in `sites`, which are empty for a region that has none.
    pub fn lacks_servers(&self, sites: Sites, now: Time) -> bool {
        if sites.is_empty() {
            self.is_full(None, now)
        } else {
            sites.iter().all(|site| self.is_full(Some(site), now))
        }
    }

    /// Reservations a second over the last minute, or since the node first started.
    pub fn rate(&self, site: Option<usize>, now: Time) -> f64 {
        let oldest = (now.0 / 1_000_000 / SPAN_SECONDS).saturating_sub(SPANS - 1);
        let cells =
            self.yards[yard_index(site)].demand.iter().map(|cell| cell.load(Ordering::Relaxed));
        let count: u64 =
            cells.filter(|cell| cell >> 32 >= oldest).map(|cell| u64::from(cell as u32)).sum();
        count as f64 / (now.seconds() - (oldest * SPAN_SECONDS) as f64).max(SPAN_SECONDS as f64)
    }

    /// Counts the rooms and slots that matches hold.
    pub fn held(&self) -> usize {
        self.pools.iter().map(Pool::owned).sum()
    }

    fn is_full(&self, site: Option<usize>, now: Time) -> bool {
        match self.provisioner {
            Provisioner::Rooms => false,
            Provisioner::Servers => self.pool(site).is_exhausted(),
            Provisioner::Webhook | Provisioner::Agones => self.is_backing_off(site, now),
        }
    }

    fn is_backing_off(&self, site: Option<usize>, now: Time) -> bool {
        now.0 < self.yards[yard_index(site)].full_until.load(Ordering::Relaxed)
    }
}
