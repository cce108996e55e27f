//! An event kind and a projection of your own: the ratings that people give to turns.

use serde::{Deserialize, Serialize};
use serde_json::json;
use turnseal::{Entry, Event, Projection, Recorder};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Ratings {
    count: u64,
    stars: u64,
}

impl Projection for Ratings {
    fn apply(&mut self, entry: &Entry) {
        if let Event::Custom { name, data } = &entry.event
            && let ("rating", Some(stars @ 1..=5)) = (name.as_str(), data["stars"].as_u64())
        {
            self.count += 1;
            self.stars += stars;
        }
    }
}

fn rating(stars: u64) -> Event {
    Event::Custom { name: "rating".into(), data: json!({ "stars": stars }) }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (recorder, session) = (Recorder::in_memory()?, "rated".parse()?);
    recorder.append(&session, &[Event::prompt("Hi"), rating(5), rating(2)]).await?;
    // The name keys the snapshots: change it when `apply` changes.
    let ratings: Ratings = recorder.project(&session, "ratings-1").await?;
    println!("{} stars in {} ratings", ratings.stars, ratings.count);
    Ok(())
}

#[test]
fn ratings_keep_the_laws() {
    let events = [rating(5), Event::text("Hello"), rating(9), rating(2)];
    turnseal::testkit::check_laws(&events, |ratings: &Ratings| (ratings.count, ratings.stars));
    assert_eq!(Ratings::fold(&turnseal::testkit::entries(events)), Ratings { count: 2, stars: 7 });
}
