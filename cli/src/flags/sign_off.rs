//! `--by` and `--reason`, which are recorded with an erasure or a change of key.

use turnseal::Order;

#[derive(clap::Args)]
pub(crate) struct SignOffArgs {
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Who, for the record [default: $USER]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

impl SignOffArgs {
    pub(crate) fn order(&self) -> Order {
        let mut order = order_by(self.by.clone());
        order.reason.clone_from(&self.reason);
        order
    }
}

pub(crate) fn order_by(name: Option<String>) -> Order {
    let user = || ["USER", "LOGNAME"].into_iter().find_map(|variable| std::env::var(variable).ok());
    Order::by(name.or_else(user).unwrap_or_else(|| "an unnamed user".to_owned()))
}
