//! Rows as documents, and filters as queries. A row's `id` is its `_id`, and null is left out.

use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, DateTime, Document, RawBsonRef, RawDocument, doc};

use crate::{Column, Filter, Result, Row, Table, Test, Type, Value};

/// What opens a binary vector of 32-bit floats, which is a third the size of an array.
const FLOATS: [u8; 2] = [0x27, 0];

pub(super) fn field(column: &Column) -> &'static str {
    if column.name == "id" { "_id" } else { column.name }
}

pub(super) fn document(table: Table, author: &str, row: &Row) -> Document {
    let values = table.columns()[1..].iter().zip(row.unsigned());
    let present = values.filter(|(_, value)| **value != Value::Null);
    let fields = present.map(|(column, value)| (field(column).into(), bson(column.kind, value)));
    fields.chain([("author".to_owned(), author.into())]).collect()
}

pub(super) fn row(columns: &[Column], document: &RawDocument) -> Row {
    Row(columns.iter().map(|column| value(document, field(column))).collect())
}

pub(super) fn bson(kind: Type, value: &Value) -> Bson {
    match value {
        Value::Null => Bson::Null,
        Value::Bool(yes) => Bson::Boolean(*yes),
        Value::Int(millis) if kind == Type::Time => DateTime::from_millis(*millis).into(),
        Value::Int(number) if kind == Type::Real => Bson::Double(*number as f64),
        Value::Int(number) => Bson::Int64(*number),
        Value::Real(number) => Bson::Double(*number),
        Value::Text(text) => Bson::String(text.clone()),
        Value::Blob(bytes) => {
            Binary { subtype: BinarySubtype::Generic, bytes: bytes.clone() }.into()
        }
        Value::Vector(numbers) => {
            let bytes = FLOATS.into_iter().chain(numbers.iter().flat_map(|it| it.to_le_bytes()));
            Binary { subtype: BinarySubtype::Vector, bytes: bytes.collect() }.into()
        }
    }
}

pub(super) fn value(document: &RawDocument, field: &str) -> Value {
    match document.get(field).ok().flatten() {
        Some(RawBsonRef::Boolean(yes)) => Value::Bool(yes),
        Some(RawBsonRef::Int32(number)) => Value::Int(number.into()),
        Some(RawBsonRef::Int64(number)) => Value::Int(number),
        Some(RawBsonRef::Double(number)) => Value::Real(number),
        Some(RawBsonRef::DateTime(time)) => Value::Int(time.timestamp_millis()),
        Some(RawBsonRef::String(text)) => Value::Text(text.into()),
        Some(RawBsonRef::Binary(binary)) if binary.subtype == BinarySubtype::Vector => {
            binary.bytes.strip_prefix(&FLOATS).map_or(Value::Null, |bytes| {
                Value::Vector(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
            })
        }
        Some(RawBsonRef::Binary(binary)) => Value::Blob(binary.bytes.into()),
        _ => Value::Null,
    }
}

pub(super) fn query(table: Table, filter: &Filter) -> Result<Document> {
    let condition = |(column, test): (&Column, &Test)| {
        let bson = |value: &Value| bson(column.kind, value);
        let test = match test {
            Test::In(values) => doc! { "$in": values.iter().map(bson).collect::<Vec<_>>() },
            Test::AtLeast(bound) => doc! { "$gte": bson(&Value::Int(*bound)) },
            Test::Below(bound) => doc! { "$lt": bson(&Value::Int(*bound)) },
        };
        doc! { field(column): test }
    };
    let all: Vec<_> = filter.on(table)?.into_iter().map(condition).collect();
    Ok(if all.is_empty() {
        doc! {}
    } else {
        doc! { "$and": all }
    })
}

/// What an author's collection accepts: the table's types, under that author's name.
pub(super) fn validator(author: &str, table: Table) -> Document {
    let property = |column: &Column| {
        let kind = match column.kind {
            Type::Bool => "bool",
            Type::Int => "long",
            Type::Real => "double",
            Type::Time => "date",
            Type::Text => "string",
            Type::Blob | Type::Vector => "binData",
        };
        (field(column).to_owned(), doc! { "bsonType": kind }.into())
    };
    let mut properties: Document = table.columns().iter().map(property).collect();
    properties.insert("author", doc! { "enum": [author] });
    let required: Vec<_> = table.columns().iter().filter(|it| !it.nullable).map(field).collect();
    doc! { "$jsonSchema": { "required": required, "properties": properties } }
}
