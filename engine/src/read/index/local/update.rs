//! Bringing the local session index up to date with the logs that have grown.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use turnseal_core::{LogId, Seq, SessionId};
use turnseal_log::{LogList, amendment_log, amendment_log_subject};

use super::rows::{
    Group, Index, Member, ORDERS, Sizes, group_key, links_key, member_key, name_prefix, order_key,
};
use crate::Result;
use crate::journal::{Journal, digest, key};
use crate::read::catalog::Catalog;
use crate::read::index::links::links;
use crate::read::index::{Selection, label_names};
use crate::read::summary::{Counts, SessionStatus};

/// For more logs than this, scanning a table is quicker than looking each up.
const LOOKUPS_MAX: usize = 2000;

pub(super) type Members = BTreeMap<LogId, Member>;

/// The rows of links that are in use, by key.
type Buckets = BTreeMap<Vec<u8>, Vec<(u64, u32)>>;

impl Index {
    /// The session logs that `logs` show to have grown, with their new sizes. A new one has no keys.
    pub(super) async fn grown(
        &mut self,
        journal: &Journal,
        logs: &[(LogId, Seq)],
    ) -> Result<Members> {
        let mut sizes = BTreeMap::<LogId, Sizes>::new();
        for (log, size) in logs {
            match amendment_log_subject(&log.name).filter(|_| log.origin == journal.store.origin())
            {
                Some(subject) => sizes.entry(subject).or_default().1 = *size,
                None => sizes.entry(log.clone()).or_default().0 = *size,
            }
        }
        sizes.retain(|log, _| log.name.parse::<SessionId>().is_ok());
        let members = self.get_many::<Member>(sizes.keys().map(member_key).collect()).await?;
        let grow = |((log, now), member): ((LogId, Sizes), Option<Member>)| {
            let member = member.unwrap_or_default();
            let sizes = (now.0.max(member.sizes.0), now.1.max(member.sizes.1));
            (sizes != member.sizes && sizes.0 > 0).then_some((log, Member { sizes, ..member }))
        };
        Ok(sizes.into_iter().zip(members).filter_map(grow).collect())
    }

    pub(super) async fn update(&mut self, journal: &Journal, mut members: Members) -> Result<()> {
        let mut catalog = self.catalog(journal, &members).await?;
        self.link(&catalog, &mut members).await?;
        // A session's id, and whether it heads a family, depend on the rest of its group.
        let groups = self.groups(members.values().map(|member| member.group)).await?;
        let others = groups.into_values().flatten().filter(|log| !members.contains_key(log));
        let others = Vec::from_iter(others);
        if !others.is_empty() {
            let found = self.get_many::<Member>(others.iter().map(member_key).collect()).await?;
            self.is_broken |= found.iter().any(Option::is_none);
            members
                .extend(others.into_iter().zip(found).filter_map(|(log, one)| Some((log, one?))));
            catalog = self.catalog(journal, &members).await?;
        }
        self.place(&catalog, members)
    }

    async fn catalog(&mut self, journal: &Journal, members: &Members) -> Result<Catalog> {
        let mut logs = LogList::default();
        for (log, Member { sizes: (size, amended), .. }) in members {
            logs.logs.push((log.clone(), *size));
            logs.logs.extend((*amended > 0).then(|| (journal.log(&amendment_log(log)), *amended)));
        }
        let whole = (!self.is_new && members.len() <= LOOKUPS_MAX).then(Counts::default);
        let catalog =
            Catalog::load(journal, self.tables.clone(), Selection { logs, whole }).await?;
        self.is_broken |= catalog.sessions.values().any(|(_, overview)| overview.damaged);
        Ok(catalog)
    }

    /// Gives each new log a group, and joins the groups that share a link.
    async fn link(&mut self, catalog: &Catalog, members: &mut Members) -> Result<()> {
        let ids = Vec::from_iter(catalog.sessions.keys());
        let logs = ids.iter().map(|id| Ok((catalog.log(id)?, &catalog.get(id)?.1)));
        let logs = logs.collect::<Result<Vec<_>>>()?;
        let mut all =
            catalog.map_parts(&ids, |at, part| links(logs[at].0, logs[at].1, part)).await?;
        for ((log, _), lists) in logs.iter().zip(&mut all) {
            let Some(member) = members.get_mut(*log) else { continue };
            if member.keys.is_empty() {
                (member.group, self.root.groups) = (self.root.groups, self.root.groups + 1);
                self.put(group_key(member.group), &Group::Logs(vec![(*log).clone()]));
            }
            for (list, linked) in lists.iter_mut().zip(&mut member.linked) {
                let (count, known) = std::mem::replace(linked, (list.len(), digest(&&list[..])));
                if list.get(..count).is_some_and(|start| digest(&start) == known) {
                    list.drain(..count);
                }
            }
        }
        let keys = BTreeSet::from_iter(all.iter().flatten().flatten().copied().map(links_key));
        let stored = self.get_many(keys.iter().cloned().collect()).await?;
        let mut buckets: Buckets =
            keys.into_iter().zip(stored.into_iter().map(Option::unwrap_or_default)).collect();
        for ((log, _), lists) in logs.iter().zip(all) {
            let Some(own) = members.get(*log).map(|member| member.group) else { continue };
            let mut joined = BTreeSet::from([own]);
            for link in lists.into_iter().flatten() {
                let bucket = buckets.entry(links_key(link)).or_default();
                match bucket.binary_search_by_key(&link, |(known, _)| *known) {
                    Ok(at) => drop(joined.insert(bucket[at].1)),
                    Err(at) => bucket.insert(at, (link, own)),
                }
            }
            if joined.len() > 1 {
                self.join(joined).await?;
            }
        }
        buckets.into_iter().for_each(|(key, bucket)| self.put(key, &bucket));
        Ok(())
    }

    async fn join(&mut self, numbers: BTreeSet<u32>) -> Result<()> {
        let mut groups = Vec::from_iter(self.groups(numbers).await?);
        groups.sort_by_key(|(_, logs)| logs.len());
        if let Some((largest, mut all)) = groups.pop().filter(|_| !groups.is_empty()) {
            for (number, logs) in groups {
                all.extend(logs);
                self.put(group_key(number), &Group::Joined(largest));
            }
            self.put(group_key(largest), &Group::Logs(all));
        }
        Ok(())
    }

    /// Replaces the names of whole groups' sessions, and their places in the orders.
    fn place(&mut self, catalog: &Catalog, mut members: Members) -> Result<()> {
        let summaries = catalog.summaries(&Default::default());
        let listed = summaries.iter().filter(|session| session.status != SessionStatus::Forgotten);
        let listed: HashSet<&SessionId> = listed.map(|session| &session.id).collect();
        let mut added = Vec::new();
        for session in &summaries {
            let (id, log) = (&session.id, catalog.log(&session.id)?);
            let Some(mut member) = members.remove(log) else { continue };
            let overview = &catalog.get(id)?.1;
            let labels = Vec::from_iter(label_names(overview));
            let names =
                overview.names(id).chain([&*log.name]).chain(labels.iter().map(String::as_str));
            let names = names.map(|name| [name_prefix(name), vec![0], key(log)].concat());
            let parent = session.parent.as_ref();
            let is_in = [true, parent.is_none(), parent.is_none_or(|id| !listed.contains(id))];
            let orders =
                ORDERS.into_iter().zip(is_in).filter(|(_, is_in)| *is_in && listed.contains(id));
            let places = orders.map(|(order, _)| order_key(order, session.updated_at, id));
            let keys = Vec::from_iter(BTreeSet::from_iter(names.chain(places)));
            let old = std::mem::replace(&mut member.keys, keys);
            for key in old.iter().filter(|key| !member.keys.contains(key)) {
                self.count(key, -1);
                self.delete(key.clone());
            }
            let new = member.keys.iter().filter(|key| !old.contains(key));
            added.extend(new.map(|key| (key.clone(), member.group)));
            self.put(member_key(log), &member);
        }
        // Afterwards, as one log can take over another's id.
        for (key, group) in added {
            self.count(&key, 1);
            self.put(key, &group);
        }
        Ok(())
    }

    fn count(&mut self, key: &[u8], change: i64) {
        if let Some(order) = ORDERS.iter().position(|order| key.first() == Some(order)) {
            self.root.ordered[order] = self.root.ordered[order].saturating_add_signed(change);
        }
    }
}
