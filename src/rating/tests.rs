use super::{Model, Participant, Placing, Side, Skill};

/// A rating and an uncertainty.
type Pair = (f64, f64);

const SETTLED: Pair = (1500.0, 80.0);

fn skill((rating, uncertainty): Pair) -> Skill {
    Skill { rating, uncertainty }
}

fn side(team: &[Pair]) -> Side {
    team.iter().copied().map(skill).collect()
}

fn solos(team: &[Pair]) -> Vec<Participant> {
    let solo = |(&pair, party)| Participant { skill: skill(pair), party, left: false };
    team.iter().zip(0..).map(solo).collect()
}

fn rate_players(model: Model, teams: &[Vec<Participant>], ranks: &[u32]) -> Vec<Skill> {
    let placings = teams.iter().zip(ranks).map(|(players, &rank)| Placing { rank, players });
    model.rate(&placings.collect::<Vec<_>>())
}

fn rate(model: Model, teams: &[&[Pair]], ranks: &[u32]) -> Vec<Skill> {
    rate_players(model, &teams.iter().copied().map(solos).collect::<Vec<_>>(), ranks)
}

#[track_caller]
fn assert_close(found: &[Skill], expected: &[Pair]) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        let error = (found.rating - expected.0).abs() + (found.uncertainty - expected.1).abs();
        assert!(error < 1e-3, "{found:?} is not {expected:?}");
    }
}

/// The expected values are from openskill 6.2.0:
/// `BradleyTerryFull(mu=1500, sigma=350, beta=175 * sqrt(team size), tau=3.5)`.
#[test]
fn two_teams_are_rated_as_openskill_rates_them() {
    let rate = |teams: &[&[Pair]], ranks: &[u32]| rate(Model::WengLin, teams, ranks);
    let (new, strong, weak) = ([(1500.0, 350.0)], [(1720.0, 60.0)], [(1480.0, 210.0)]);
    assert_close(&rate(&[&new, &new], &[1, 2]), &[(1610.6864, 338.7679), (1389.3136, 338.7679)]);
    assert_close(&rate(&[&strong, &weak], &[2, 1]), &[(1712.6231, 60.0621), (1570.0854, 204.0015)]);
    assert_close(&rate(&[&strong, &weak], &[1, 1]), &[(1718.0943, 60.0621), (1503.2715, 204.0015)]);
    assert_close(
        &rate(&[&[(1600.0, 80.0), (1400.0, 300.0)], &[(1550.0, 120.0), (1700.0, 50.0)]], &[1, 2]),
        &[(1608.2645, 79.9134), (1516.0134, 291.3231), (1531.4246, 119.8207), (1696.7621, 50.1056)],
    );
}

#[test]
fn three_teams_move_two_thirds_as_far_as_in_openskill() {
    let before = [(1500.0, 350.0), (1650.0, 90.0), (1300.0, 140.0)];
    let openskill = [(1498.0881, 306.0991), (1618.3988, 89.7487), (1376.7054, 138.2252)];
    let scaled = before.iter().zip(openskill).map(|(before, after): (&Pair, Pair)| {
        let between = |from: f64, to: f64| from + (to - from) * 2.0 / 3.0;
        let variance = between(before.1.powi(2) + 3.5 * 3.5, after.1.powi(2));
        (between(before.0, after.0), variance.sqrt())
    });
    let teams: Vec<_> = before.chunks(1).collect();
    assert_close(&rate(Model::WengLin, &teams, &[2, 3, 1]), &scaled.collect::<Vec<_>>());
}

#[test]
fn winning_among_two_hundred_is_worth_less_than_two_duels() {
    let ranks: Vec<u32> = (1..=200).collect();
    let after = rate(Model::WengLin, &[&[(1500.0, 350.0)][..]; 200], &ranks);
    assert!(after.is_sorted_by(|a, b| a.rating > b.rating));
    assert!(after[0].rating < 1722.0 && after[0].uncertainty > 300.0, "{:?}", after[0]);
}

#[test]
fn elo_moves_every_member_by_the_teams_surprise() {
    let teams: [&[Pair]; 2] = [&[(1800.0, 0.0), (2000.0, 0.0)], &[(1500.0, 0.0); 2]];
    let upset = 32.0 * 10.0 / 11.0;
    let expected = [1800.0 - upset, 2000.0 - upset, 1500.0 + upset, 1500.0 + upset];
    assert_close(&rate(Model::Elo, &teams, &[2, 1]), &expected.map(|rating| (rating, 0.0)));
}

#[test]
fn a_larger_team_is_not_the_favourite() {
    for model in [Model::WengLin, Model::Elo] {
        assert_eq!(model.win_chance(side(&[SETTLED]), side(&[SETTLED; 4])), 0.5);
        let after = rate(model, &[&[SETTLED], &[SETTLED; 4]], &[2, 1]);
        assert!(after[0].rating < 1500.0 && after[1].rating > 1500.0);
    }
}

#[test]
fn uncertainty_brings_a_win_chance_toward_even() {
    let chance = |doubt| Model::WengLin.win_chance(side(&[(1800.0, doubt)]), side(&[SETTLED]));
    assert!(0.5 < chance(350.0) && chance(350.0) < chance(0.0));
}

#[test]
fn a_leaver_loses_and_only_their_party_shares_a_defeat() {
    let mut team = solos(&[SETTLED; 3]);
    (team[0].left, team[1].party) = (true, team[0].party);
    let teams = [team, solos(&[SETTLED; 3])];
    let plain = rate(Model::WengLin, &[&[SETTLED; 3], &[SETTLED; 3]], &[2, 1]);
    let (loss, win) = (plain[0], plain[3]);
    let lost = rate_players(Model::WengLin, &teams, &[2, 1]);
    assert_eq!(lost, [loss, loss, skill(SETTLED), win, win, win]);
    assert_eq!(rate_players(Model::WengLin, &teams, &[1, 2]), [loss, win, win, loss, loss, loss]);
}

#[test]
fn a_team_with_no_opponent_keeps_its_ratings() {
    assert_eq!(rate(Model::WengLin, &[&[SETTLED], &[]], &[1, 2])[0].rating, 1500.0);
}

#[test]
fn extreme_ratings_stay_finite() {
    for model in [Model::WengLin, Model::Elo] {
        for doubt in [0.0, 1e9] {
            let (top, bottom) = ([(1e9, doubt); 100], [(-1e9, 0.0); 100]);
            assert!((0.5..=1.0).contains(&model.win_chance(side(&top), side(&bottom))));
            let after = rate(model, &[&top, &bottom], &[2, 1]);
            assert!(after.iter().all(|skill| (skill.rating + skill.uncertainty).is_finite()));
        }
    }
}

#[test]
fn time_away_adds_uncertainty_up_to_a_newcomers() {
    let after = |days| Model::WengLin.after_idling(skill(SETTLED), days);
    assert_close(&[after(0), after(36), after(9999)], &[SETTLED, (1500.0, 100.0), (1500.0, 350.0)]);
    assert_eq!(Model::Elo.after_idling(Model::Elo.newcomer(), 365), Model::Elo.newcomer());
}
