//! Status, members and backups.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use mitr_client::api::{
    self, AcceptClockRequest, AddMemberRequest, BackupJournalRequest, BackupJournalResponse, BackupRequest,
    BackupResponse, BackupTextsRequest, BackupTextsResponse, PinVersionRequest, RemoveMemberRequest,
    StatusRequest, StatusResponse, TransferRequest,
};
use mitr_engine::act::Act;
use mitr_engine::{NewMember, next_name};
use mitr_format::CallerKind::Admin;
use mitr_format::{Caller, CallerKind, Version, codec, node_id, node_name, record};
use tokio::time::sleep;

use super::routes::{Entry, Routes};
use super::shown::receipt;
use crate::config::check_address;
use crate::error::{Class, Error, internal, malformed};
use crate::node::Node;
use crate::workers::blocking;

const BACKUP_PIECE_BYTES: u64 = 2 << 20;

pub(super) fn routes(routes: &mut Routes) {
    routes.add_as(Entry { fresh: false, ..Entry::of(CallerKind::ALL) }, status);
    routes.add(&[Admin], add);
    routes.add(&[Admin], remove);
    routes.add(&[Admin], transfer);
    routes.add(&[Admin], pin);
    routes.add(&[Admin], accept_clock);
    routes.add(&[Admin], backup);
    routes.add(&[Admin], backup_journal);
    routes.add(&[Admin], backup_texts);
}

async fn status(node: Arc<Node>, reader: Arc<Caller>, _: StatusRequest) -> Result<StatusResponse, Error> {
    let (cluster, peers, size) = (&node.replica.cluster, &node.replica.peers, node.head().records);
    let (reachable, voters) = (peers.reachable(), cluster.settled_voters());
    let (pinned, held_back) = (node.engine.is_pinned(), node.engine.held_back());
    let exposed = node.engine.exposed(&reader);
    let state = node.engine.state();
    let present = state.members().iter().filter(|(_, member)| !member.removed);
    let members =
        present.filter_map(|(name, _)| node_id(name)).collect::<BTreeSet<_>>().into_iter().map(|id| {
            let (name, address) = (node_name(id), peers.address(id).unwrap_or_default());
            let listed = api::Member { name, voter: voters.contains(&id), address, ..Default::default() };
            let (region, size, release, version_max) = match reachable.get(&id) {
                Some(heard) => (&heard.region, heard.size, &heard.release, heard.version_max),
                None if id == peers.me.id => {
                    (&peers.me.region, size, &peers.me.release, peers.me.version_max)
                }
                None => return listed,
            };
            api::Member {
                region: region.clone(),
                reachable: true,
                size: Some(size),
                round_trip_ms: reachable.get(&id).map(|heard| heard.round_trip.as_micros() as f64 / 1000.0),
                release: Some(release.clone()),
                version_max: Some(version_max),
                ..listed
            }
        });
    Ok(StatusResponse {
        node: node.config.name.clone(),
        leader: cluster.leader().map(node_name),
        members: members.collect(),
        size,
        cluster: node.config.cluster.clone(),
        term: cluster.term(),
        policy: state.policy().map(|policy| policy.hash.clone()).unwrap_or_default(),
        version: peers.me.release.clone(),
        next_name: next_name(state.members()),
        cluster_version: state.version().number(),
        pinned,
        held_back,
        exposed,
        clock_doubt: cluster.now().err().map(|doubt| doubt.to_string()),
    })
}

async fn pin(node: Arc<Node>, admin: Arc<Caller>, request: PinVersionRequest) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.pin(&admin, request.pinned).await?))
}

async fn accept_clock(
    node: Arc<Node>,
    admin: Arc<Caller>,
    _: AcceptClockRequest,
) -> Result<api::Receipt, Error> {
    Ok(receipt(node.engine.accept_clock(&admin).await?))
}

async fn add(node: Arc<Node>, admin: Arc<Caller>, request: AddMemberRequest) -> Result<api::Receipt, Error> {
    let AddMemberRequest { name, address, key, voter } = request;
    check_address(&address).map_err(malformed)?;
    let key = <[u8; 32] as hex::FromHex>::from_hex(&key).ok();
    let key = key.filter(|key| ed25519_dalek::VerifyingKey::from_bytes(key).is_ok_and(|key| !key.is_weak()));
    let key = key.ok_or_else(|| malformed("`key` must be an Ed25519 public key in hex"))?;
    Ok(receipt(node.engine.add_member(&admin, NewMember { name, address, key, voter }).await?))
}

async fn remove(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: RemoveMemberRequest,
) -> Result<api::Receipt, Error> {
    let name = &request.name;
    let removed = node.engine.remove_member(&admin, name).await?;
    // So that the member can be switched off as soon as this answers. A removed node hears no more.
    let left = async {
        while *name != node.config.name
            && node_id(name).is_some_and(|id| node.replica.cluster.membership().nodes.contains(&id))
        {
            sleep(Duration::from_millis(20)).await;
        }
    };
    let _ = node.engine.in_time(left).await;
    Ok(receipt(removed))
}

async fn transfer(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: TransferRequest,
) -> Result<StatusResponse, Error> {
    let membership = node.replica.cluster.membership();
    let to = node_id(&request.to)
        .filter(|id| membership.nodes.contains(id))
        .ok_or(mitr_engine::Error::NoSuchMember)?;
    if !membership.voters.contains(&to)
        || request.to != node.config.name && !node.replica.peers.reachable().contains_key(&to)
    {
        return Err(Error::new(
            Class::Conflict,
            "cannot_lead",
            "only a voter that answers can take the lead",
        ));
    }
    node.engine.record_transfer(&admin, &request.to).await?;
    node.engine.in_time(node.replica.cluster.hand_over(to)).await?;
    status(node, admin, StatusRequest {}).await
}

async fn backup(node: Arc<Node>, admin: Arc<Caller>, _: BackupRequest) -> Result<BackupResponse, Error> {
    // It hands out the cluster's key, so the journal says who took it.
    let act = Act::note("export", &record::Backup { backup: true }, None).when_asked_again();
    node.engine.change_by(&admin, |_| Ok(act.clone())).await?;
    blocking(move || {
        let (local, _) = node.replica.store.written();
        let ((head, image), mut state) = (node.replica.store.image(), Vec::new());
        let preface = (!local.is_whole()).then(|| local.preface().text());
        let has_texts = (image.live.settings.version() > Version::V1).then_some(true);
        codec::write_backup(&head.clone().into(), image, &mut state).map_err(internal)?;
        let cluster_key = hex::encode(node.secrets.cluster_key);
        let (journal_bytes, journal_records) = (head.bytes, head.records);
        Ok(BackupResponse { state, cluster_key, journal_bytes, journal_records, preface, has_texts })
    })
    .await
}

async fn backup_journal(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: BackupJournalRequest,
) -> Result<BackupJournalResponse, Error> {
    let most = request.end.saturating_sub(request.offset).min(BACKUP_PIECE_BYTES);
    let piece = node.with_index(move |index| index.piece(request.offset, most)).await;
    Ok(BackupJournalResponse { data: piece.map_err(storage)? })
}

async fn backup_texts(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: BackupTextsRequest,
) -> Result<BackupTextsResponse, Error> {
    Ok(BackupTextsResponse {
        data: node.replica.store.piece_of_texts(request.from..request.end).await.map_err(storage)?,
    })
}

fn storage(why: impl ToString) -> Error {
    Error::new(Class::Unavailable, "storage", why)
}
