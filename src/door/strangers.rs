//! The rate limit of callers who show no good token, and so are known only by their address.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};

use crate::wire::{Code, Problem};

/// Where a caller is. An IPv6 subscriber has a whole /64, so that counts as one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(IpAddr);

pub(super) struct Strangers {
    limiter: DefaultKeyedRateLimiter<Address>,
    /// Those that the limiter has refused, and until when. It cannot be asked without spending.
    barred: DashMap<Address, Instant>,
}

impl From<IpAddr> for Address {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
            v4 => v4,
        })
    }
}

impl Strangers {
    pub fn new(per_second: NonZeroU32) -> Self {
        let limiter = DefaultKeyedRateLimiter::keyed(Quota::per_second(per_second));
        Self { limiter, barred: DashMap::new() }
    }

    /// Counts one request against an address.
    pub fn charge(&self, address: Address) -> Result<(), Problem> {
        self.limiter.check_key(&address).map_err(|denial| {
            let pause = denial.wait_time_from(self.limiter.clock().now());
            self.barred.insert(address, Instant::now() + pause);
            refusal(pause)
        })
    }

    /// The refusal that an address would get now, if it has had one.
    pub fn bar(&self, address: Address) -> Option<Problem> {
        self.barred.get(&address)?.checked_duration_since(Instant::now()).map(refusal)
    }

    pub fn forget_the_quiet(&self) {
        self.limiter.retain_recent();
        let now = Instant::now();
        self.barred.retain(|_, until| *until > now);
    }
}

fn refusal(pause: Duration) -> Problem {
    let detail = "this address is sending too many requests without a good token";
    Code::RateLimited.because(detail).retry_after(pause.max(Duration::from_millis(1)))
}
