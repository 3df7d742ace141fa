//! How good a ranking is, by the measures that published results use.

use serde::Serialize;

use crate::haystack::Question;

/// How many results of each search are judged.
pub(crate) const DEPTH: usize = 10;

/// The marks of one ranking, or the mean of many. Each lies between 0 and 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Metrics {
    /// The share of the evidence that is among the first five.
    pub(crate) recall_5: f64,
    pub(crate) recall_10: f64,
    pub(crate) ndcg_10: f64,
    /// Whether any of the evidence is among the first five.
    pub(crate) any_5: f64,
    /// Whether all of it is.
    pub(crate) all_5: f64,
    /// The reciprocal of the first evidence's rank.
    pub(crate) mrr: f64,
    /// Whether the evidence is found above all its rivals, for a question that has some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) wins: Option<f64>,
}

impl Metrics {
    pub(crate) fn of(question: &Question, ranked: &[String]) -> Self {
        let Question { evidence, rivals, .. } = question;
        let gains: Vec<_> =
            ranked.iter().take(DEPTH).map(|label| *evidence.get(label).unwrap_or(&0.0)).collect();
        let mut ideal: Vec<_> = evidence.values().copied().collect();
        ideal.sort_by(|a, b| b.total_cmp(a));
        let found = |depth| gains.iter().take(depth).filter(|&&gain| gain > 0.0).count();
        let first = gains.iter().position(|&gain| gain > 0.0);
        let unbeaten = first.is_some_and(|at| !ranked[..at].iter().any(|it| rivals.contains(it)));
        Self {
            recall_5: found(5) as f64 / evidence.len() as f64,
            recall_10: found(10) as f64 / evidence.len() as f64,
            ndcg_10: discounted(&gains) / discounted(&ideal),
            any_5: (found(5) > 0).into(),
            all_5: (found(5) == evidence.len()).into(),
            mrr: first.map_or(0.0, |at| (at as f64 + 1.0).recip()),
            wins: (!rivals.is_empty()).then_some(unbeaten.into()),
        }
    }

    pub(crate) fn mean(all: &[Self]) -> Self {
        let mean = |mark: fn(&Self) -> f64| all.iter().map(mark).sum::<f64>() / all.len() as f64;
        let contested = all.iter().any(|it| it.wins.is_some());
        Self {
            recall_5: mean(|it| it.recall_5),
            recall_10: mean(|it| it.recall_10),
            ndcg_10: mean(|it| it.ndcg_10),
            any_5: mean(|it| it.any_5),
            all_5: mean(|it| it.all_5),
            mrr: mean(|it| it.mrr),
            wins: contested.then(|| mean(|it| it.wins.unwrap_or_default())),
        }
    }
}

fn discounted(gains: &[f64]) -> f64 {
    gains.iter().take(DEPTH).zip(2..).map(|(gain, rank)| gain / f64::from(rank).log2()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(ranked: &str) -> Metrics {
        let evidence = [("a".to_owned(), 2.0), ("b".to_owned(), 1.0)].into();
        let question = Question { evidence, rivals: vec!["r".into()], ..Question::default() };
        Metrics::of(&question, &ranked.chars().map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn marks_agree_with_sums_done_by_hand() {
        let Metrics { recall_5, recall_10, ndcg_10, any_5, all_5, mrr, wins } = marks("xxbxxxar");
        assert_eq!([recall_5, recall_10, any_5, all_5, mrr], [0.5, 1.0, 1.0, 0.0, 1.0 / 3.0]);
        assert!((ndcg_10 - (1.0 / 2.0 + 2.0 / 3.0) / 2.631).abs() < 0.001, "{ndcg_10}");
        assert_eq!((wins, marks("ra").wins), (Some(1.0), Some(0.0)));
        assert_eq!(marks("ab").ndcg_10, 1.0);
        assert_eq!(marks("xxxxxxxxxxa"), Metrics { wins: Some(0.0), ..Metrics::default() });
    }
}
