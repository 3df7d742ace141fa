//! The pipelines that gather, from every author's collection, what one member may read.

use mongodb::bson::{Document, RawDocumentBuf, doc};

use super::Mongo;
use super::documents::{bson, query, value};
use super::schema::{LIMITS, VECTOR_INDEX, view_of};
use crate::roster::table_of;
use crate::{Error, Filter, Result, Search, Table, Type, Value, Visibility};

/// An aggregation.
pub(super) struct Pipeline {
    pub(super) from: String,
    pub(super) stages: Vec<Document>,
}

impl Pipeline {
    /// The documents of all of `parts`, unless there are no parts.
    pub(super) fn union(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        parts.into_iter().reduce(|all, Self { from, stages }| {
            all.then([doc! { "$unionWith": { "coll": from, "pipeline": stages } }])
        })
    }

    pub(super) fn then(mut self, stages: impl IntoIterator<Item = Document>) -> Self {
        self.stages.extend(stages);
        self
    }
}

/// What the member may read of one author's table.
struct Source {
    name: String,
    /// A view offers no index, be it for words or for vectors.
    is_view: bool,
    /// The query that chooses it. A view applies the same by itself, whatever it is asked.
    visible: Document,
}

impl Source {
    fn pipeline(self) -> Pipeline {
        Pipeline { from: self.name, stages: vec![doc! { "$match": self.visible }] }
    }
}

impl Mongo {
    /// The documents that the member may read and that pass `filter`.
    pub(super) fn readable(&mut self, table: Table, filter: &Filter) -> Result<Option<Pipeline>> {
        // The server takes this into each part of the union, where the indexes are.
        let passing = doc! { "$match": query(table, filter)? };
        let all = Pipeline::union(self.sources(table)?.into_iter().map(Source::pipeline));
        Ok(all.map(|all| all.then([passing])))
    }

    /// The candidates that have any of the words, those with the most first.
    pub(super) fn by_words(
        &mut self,
        table: Table,
        filter: &Filter,
        search: &Search,
    ) -> Result<Option<Pipeline>> {
        // Anything else would be an operator, in a text search or in a pattern.
        let words = search.words.iter().flat_map(|it| it.split(|it: char| !it.is_alphanumeric()));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let Some(field) = table.searched().filter(|_| !words.is_empty() && search.limit > 0) else {
            return Ok(None);
        };
        let whole =
            |words: &str| format!(r"(?i)(?<![\p{{L}}\p{{N}}])(?:{words})(?![\p{{L}}\p{{N}}])");
        let has = |word: &&str| {
            doc! { "$toInt": { "$regexMatch": { "input": format!("${field}"), "regex": whole(word) } } }
        };
        let (passing, limit) = (query(table, filter)?, limit(search));
        let candidates = self.sources(table)?.into_iter().map(|source| {
            let conditions = vec![source.visible, passing.clone()];
            let stages = if source.is_view {
                vec![doc! { "$match": { "$and": conditions, field: { "$regex": whole(&words.join("|")) } } }]
            } else {
                vec![
                    doc! { "$match": { "$and": conditions, "$text": { "$search": words.join(" ") } } },
                    doc! { "$sort": { "score": { "$meta": "textScore" } } },
                    doc! { "$limit": limit },
                ]
            };
            Pipeline { from: source.name, stages }
        });
        let best = [
            doc! { "$set": { "_words": { "$add": words.iter().map(has).collect::<Vec<_>>() } } },
            doc! { "$sort": { "_words": -1, "at": -1 } },
            doc! { "$limit": limit },
        ];
        Ok(Pipeline::union(candidates).map(|all| all.then(best)))
    }

    /// The nearest of the member's own revisions, if Atlas has an index on them.
    pub(super) fn by_vector(
        &self,
        table: Table,
        filter: &Filter,
        search: &Search,
    ) -> Result<Option<Pipeline>> {
        let wanted = search.near.as_ref().filter(|_| table == Table::Revisions && search.limit > 0);
        let Some((embedder, vector)) = wanted else { return Ok(None) };
        if !self.has_vector_index()? {
            return Ok(None);
        }
        // The index knows too few fields to apply the filter, so it is asked for more.
        let candidates = limit(search).saturating_mul(20).min(10_000);
        let nearest = doc! {
            "index": VECTOR_INDEX,
            "path": "embedding",
            "queryVector": bson(Type::Vector, &Value::Vector(vector.clone())),
            "filter": { "embedder": embedder },
            "numCandidates": candidates,
            "limit": candidates,
        };
        let stages = vec![
            doc! { "$vectorSearch": nearest },
            doc! { "$match": query(table, filter)? },
            doc! { "$limit": limit(search) },
        ];
        Ok(Some(Pipeline { from: self.own(table), stages }))
    }

    pub(super) fn has_vector_index(&self) -> Result<bool> {
        let list = vec![doc! { "$listSearchIndexes": { "name": VECTOR_INDEX } }];
        match self.driver.aggregate(&self.own(Table::Revisions), list) {
            Ok(found) => Ok(found.iter().any(|it| value(it, "queryable") == Value::Bool(true))),
            // Each version has its own way to say that it has no search process.
            Err(Error::Failed(_) | Error::Denied(_)) => Ok(false),
            Err(other) => Err(other),
        }
    }

    pub(super) fn shares_received(&mut self) -> Result<Vec<RawDocumentBuf>> {
        let to_me = doc! { "member": self.member() };
        let given = self.others(Table::Shares, |_| Some(to_me.clone()))?;
        self.run(Pipeline::union(given.into_iter().map(Source::pipeline)))
    }

    fn sources(&mut self, table: Table) -> Result<Vec<Source>> {
        let mut sources = vec![Source { name: self.own(table), is_view: false, visible: doc! {} }];
        match table.visibility() {
            Visibility::Private => {}
            Visibility::Team => {
                sources.extend(self.others(table, |_| Some(doc! { "reader": "" }))?)
            }
            Visibility::Shared => {
                let shares = self.shares_received()?;
                sources.extend(self.others(table, |author| {
                    let theirs =
                        shares.iter().filter(|it| it.get_str("author").ok() == Some(author));
                    let any: Vec<_> = theirs.map(opened_by).collect();
                    (!any.is_empty()).then(|| doc! { "$or": any })
                })?);
            }
        }
        Ok(sources)
    }

    /// The table of each other author for whom `visible` gives a query.
    fn others(
        &mut self,
        table: Table,
        visible: impl Fn(&str) -> Option<Document>,
    ) -> Result<Vec<Source>> {
        let roster = self.roster()?;
        let is_view = roster.is_invited(self.login_name());
        let source = |author| {
            let name = if is_view { view_of(author, table) } else { table_of(author, table) };
            Some(Source { name, is_view, visible: visible(author)? })
        };
        Ok(roster.authors().filter(|author| *author != self.member()).filter_map(source).collect())
    }
}

/// The query for what one share opens.
fn opened_by(share: &RawDocumentBuf) -> Document {
    let condition = |limit, kind, test: &str, field: &str| {
        let limit = value(share, limit);
        (limit != Value::Null).then(|| doc! { field: { test: bson(kind, &limit) } })
    };
    let equal = LIMITS.map(|(limit, field)| condition(limit, Type::Text, "$eq", field));
    let period =
        [condition("since", Type::Time, "$gte", "at"), condition("until", Type::Time, "$lt", "at")];
    let all: Vec<_> = equal.into_iter().chain(period).flatten().collect();
    if all.is_empty() {
        doc! {}
    } else {
        doc! { "$and": all }
    }
}

fn limit(search: &Search) -> i64 {
    i64::try_from(search.limit).unwrap_or(i64::MAX)
}
