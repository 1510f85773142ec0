//! What an operator does to a node, and sees of it.

mod backup;
mod drain;
#[cfg(target_os = "linux")]
mod health;
mod logs;
mod reload;
mod rule_sets;

use muster::model::Role;
use reqwest::Method;
use serde_json::Value;

use crate::harness::Server;

impl Server {
    async fn operate(&self, route: &str) -> (u16, Value) {
        self.call_as(&self.token(Role::Operator, "olga"), route, Value::Null).await
    }

    async fn probe(&self, path: &str) -> u16 {
        self.request(Method::GET, path).send().await.unwrap().status().as_u16()
    }

    async fn metrics_page(&self) -> String {
        let request =
            self.request(Method::GET, "/metrics").bearer_auth(self.token(Role::Operator, "olga"));
        request.send().await.unwrap().text().await.unwrap()
    }

    async fn waiting(&self, ticket: &str, field: &str) -> f64 {
        self.status(ticket).await["waiting"][field].as_f64().unwrap()
    }
}
