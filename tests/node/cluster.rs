use muster::config::Config;
use muster::store::valkey::Address;

use crate::valkey::Valkey;

#[test]
fn an_eviction_policy_is_named() {
    let valkey = Valkey::start();
    let address = Address::new(&Config::parse(&valkey.cluster("west")).unwrap().cluster.unwrap());
    let address = address.unwrap();
    address.check().unwrap();
    valkey.ask::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    assert!(address.check().unwrap_err().to_string().contains("allkeys-lru"));
}
