//! Says what work there is beside that which a screen shows.

use super::output::table_within;
use crate::record::focus::Elsewhere;
use crate::text;

const MAX_PLACES: usize = 5;

/// Returns a heading and a line for each place, or `None` if there is no other work. `verb` is the
/// command that shows it.
pub fn words(all: &[Elsewhere], verb: &str, width: Option<usize>) -> Option<String> {
    let (named, others) = all.split_at(all.len().min(MAX_PLACES));
    let sum = |count: fn(&Elsewhere) -> usize| others.iter().map(count).sum();
    let rest = Elsewhere {
        place: format!("and {} more", others.len()),
        runs: sum(|one| one.runs),
        workers: sum(|one| one.workers),
        needs: sum(|one| one.needs),
    };
    let row = |Elsewhere { place, runs, workers, needs }: &Elsewhere| {
        let counts = [(*runs, "run"), (*workers, "worker")].into_iter().filter(|(n, _)| *n > 0);
        let counts = Vec::from_iter(counts.map(|(number, noun)| text::count(number, noun)));
        let needs = if *needs > 0 { format!("; {}", need_you(*needs)) } else { String::new() };
        [String::new(), place.clone(), counts.join(" and ") + &needs]
    };
    let rows = named.iter().chain((!others.is_empty()).then_some(&rest)).map(row);
    let heading = format!("Elsewhere (`multi-harness {verb} --all` shows it)");
    (!all.is_empty()).then(|| format!("{heading}\n{}", table_within(width, rows)))
}

/// `1 needs you` or `2 need you`.
pub fn need_you(number: usize) -> String {
    format!("{number} need{} you", if number == 1 { "s" } else { "" })
}
