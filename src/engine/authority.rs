//! Who may ask what. Whether a ticket or a match is the caller's own is checked where it is found.

use crate::model::{Caller, Role};
use crate::wire::{self, Code, Command, Problem};

/// Refuses what the caller's role may not do, and overwrites what a player may not decide.
pub(super) fn authorise(caller: &Caller, command: &mut Command) -> Result<(), Problem> {
    let roles = roles(command);
    if !roles.contains(&caller.role) {
        let roles: Vec<_> = roles.iter().map(|role| format!("{role:?}").to_lowercase()).collect();
        return Err(Code::Forbidden.because(format!("this needs the role {}", roles.join(" or "))));
    }
    if caller.role != Role::Player {
        return Ok(());
    }
    match command {
        Command::Join(ticket) => match &mut ticket.players[..] {
            [player] => vouch(caller, player),
            _ => Err(Code::Forbidden.because("a player may queue only themself: form a party")),
        },
        Command::CreateParty(entry) | Command::JoinParty(entry) => {
            vouch(caller, entry.player.get_or_insert_default())
        }
        Command::ReportLatency(wire::LatencyReport { player, .. })
        | Command::Leave(wire::PlayerOnTicket { player, .. })
        | Command::Accept(wire::ReadyAnswer { player, .. })
        | Command::Decline(wire::ReadyAnswer { player, .. })
        | Command::Party(wire::PartyMember { player })
        | Command::ReadPlayer(wire::PlayerId { player })
        | Command::LeaveParty(wire::PartyMember { player })
        | Command::Kick(wire::Kick { leader: player, .. })
        | Command::QueueParty(wire::PartyTicket { leader: player, .. }) => act_as(caller, player),
        _ => Ok(()),
    }
}

fn roles(command: &Command) -> &'static [Role] {
    use Role::{Backend, Operator, Player, Server};
    match command {
        Command::Hello(_) | Command::Heartbeat(_) | Command::Catalog(_) => {
            &[Player, Backend, Server, Operator]
        }
        Command::Status(_)
        | Command::Watch(_)
        | Command::Cancel(_)
        | Command::Party(_)
        | Command::ReadPlayer(_) => &[Player, Backend, Operator],
        Command::Join(_)
        | Command::Resume(_)
        | Command::ReportLatency(_)
        | Command::Accept(_)
        | Command::Decline(_)
        | Command::CreateParty(_)
        | Command::JoinParty(_)
        | Command::Kick(_)
        | Command::LeaveParty(_)
        | Command::QueueParty(_) => &[Player, Backend],
        Command::Leave(_) => &[Player, Backend, Server],
        Command::ReportResult(_)
        | Command::ConfirmArrivals(_)
        | Command::ReportMeasured(_)
        | Command::Backfill(_)
        | Command::Roster(_) => &[Backend, Server],
        Command::Register(_)
        | Command::Poll(_)
        | Command::AnswerAllocation(_)
        | Command::Unregister(_) => &[Server],
        Command::Fleet(_)
        | Command::FindPlayer(_)
        | Command::Explain(_)
        | Command::LiftPenalty(_)
        | Command::ErasePlayer(_)
        | Command::ReadEvents(_) => &[Backend, Operator],
        Command::SetRatings(_) => &[Backend],
        Command::Overview(_) | Command::SetPause(_) => &[Operator],
    }
}

/// A player's rating is what their token says, whatever they say.
fn vouch(caller: &Caller, player: &mut wire::Player) -> Result<(), Problem> {
    (player.rating, player.uncertainty) = (caller.rating, caller.uncertainty);
    player.role_ratings.clear();
    act_as(caller, &mut player.id)
}

fn act_as(caller: &Caller, player: &mut String) -> Result<(), Problem> {
    if player.is_empty() {
        player.clone_from(&caller.subject);
    }
    if *player == caller.subject {
        Ok(())
    } else {
        Err(Code::Forbidden.because("a player acts only for themself"))
    }
}
