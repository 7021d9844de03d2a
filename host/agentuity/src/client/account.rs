//! Asks who is logged in, and what the service offers.

use itertools::Itertools;
use serde_json::Value;

use super::{CallError, Client};
use crate::command::Op;

pub struct User {
    pub name: String,
    /// The ids of the orgs that the user belongs to.
    pub orgs: Vec<String>,
}

impl Client {
    pub async fn user(&self) -> Result<User, CallError> {
        let user = self.ask(&self.prepare(Op::Whoami)).await?;
        let name = ["firstName", "lastName"].map(|part| user[part].as_str());
        Ok(User {
            name: name.iter().flatten().join(" "),
            orgs: column(&user["organizations"], "id"),
        })
    }

    pub async fn regions(&self) -> Result<Vec<String>, CallError> {
        Ok(column(
            &self.ask(&self.prepare(Op::RegionList)).await?,
            "region",
        ))
    }

    pub async fn runtimes(&self) -> Result<Vec<String>, CallError> {
        let call = self.prepare(Op::RuntimeList);
        Ok(column(
            &self.list_all(&call, "runtimes", "id").await?.into(),
            "name",
        ))
    }

    /// Asks for one item of a listing, to see whether this org answers it.
    pub async fn try_listing(&self, op: Op) -> Result<(), CallError> {
        self.ask(&self.prepare(op).with("limit", 1)).await.map(drop)
    }
}

/// One string field of each object in an array.
fn column(array: &Value, field: &str) -> Vec<String> {
    let items = array.as_array().into_iter().flatten();
    items
        .filter_map(|item| item[field].as_str().map(String::from))
        .collect()
}
