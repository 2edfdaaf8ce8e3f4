//! A till that crashes and is restarted, and a courier for each open order.

use std::{collections::BTreeSet, time::Duration};

use runtime::{Actor, ActorRef, Child, Failure, Handle, Reply, Supervisor, Tree};
use tokio::sync::watch;

const PATIENCE: Duration = Duration::from_secs(1);

struct Till;

struct Split {
    cents: u32,
    between: u32,
    share: Reply<u32>,
}

impl Actor for Till {
    type Msg = Split;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Split>, (): ()) -> Result<(), Failure> {
        Ok(())
    }

    async fn handle(&self, _: ActorRef<Split>, bill: Split, (): &mut ()) -> Result<(), Failure> {
        let share = bill
            .cents
            .checked_div(bill.between)
            .ok_or("a bill was split between nobody")?;
        bill.share.send(share).ok();
        Ok(())
    }
}

fn courier(order: &u32) -> Child {
    Child::task(format!("order-{order}"), |_| std::future::pending())
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let till = Handle::new();
    let (orders, open_orders) = watch::channel(BTreeSet::from([1, 2]));
    let shop = Supervisor::one_for_one("shop")
        .child(Child::actor("till", &till, |_| (Till, ())))
        .child(Supervisor::dynamic("couriers", open_orders, courier).never_escalate());
    let tree = Tree::start(shop).await?;

    for between in [3, 0, 4] {
        let share = till
            .call(PATIENCE, |share| Split {
                cents: 1200,
                between,
                share,
            })
            .await;
        println!("1200 cents between {between}: {share:?}");
        orders.send_modify(|orders| orders.extend([orders.len() as u32 + 1]));
        tokio::time::sleep(Duration::from_millis(50)).await;
    }

    print!("\n{}", tree.snapshot());
    tree.shutdown().await;
    Ok(())
}
