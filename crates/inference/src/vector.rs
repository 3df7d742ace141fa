//! Quantised unit vectors, and the scan that compares one with many.

use crate::simd::{quantise, vectorised};

/// A direction, held as a signed byte for each dimension and then a little-endian `f32` that
/// scales those to unit length.
///
/// Those bytes are also its stored form, a *row*, which may lie at any alignment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vector(Vec<u8>);

impl Vector {
    /// The direction of `values`; the zero vector if they have none.
    pub fn new(values: &[f32]) -> Self {
        let mut row = Vec::with_capacity(Self::size(values.len()));
        let step = quantise(values, 127.0, &mut row);
        let length = (dot(&row, &row) as f32).sqrt();
        let scale = if step > 0.0 && length > 0.0 { length.recip() } else { 0.0 };
        row.extend(scale.to_le_bytes());
        Self(row)
    }

    /// The bytes that a row of so many dimensions takes.
    pub const fn size(dimensions: usize) -> usize {
        dimensions + size_of::<f32>()
    }

    /// This vector as a row.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The unit vector itself.
    pub fn values(&self) -> Vec<f32> {
        let (steps, scale) = split(&self.0);
        steps.iter().map(|step| f32::from(step.cast_signed()) * scale).collect()
    }

    /// Whether the text had nothing to embed. Such a vector is similar to none.
    pub fn is_zero(&self) -> bool {
        split(&self.0).1 == 0.0
    }

    /// The cosine between this vector and a row; 0 if the row has another size.
    pub fn similarity(&self, row: &[u8]) -> f32 {
        if row.len() != self.0.len() {
            return 0.0;
        }
        vectorised(
            #[inline(always)]
            || cosine(&self.0, row),
        )
    }

    /// The direction and the length of the mean of those `rows` that have this vector's size.
    pub fn mean_of<'a>(&self, rows: impl Iterator<Item = &'a [u8]>) -> (Self, f32) {
        let (mut sum, mut count) = (vec![0.0; split(&self.0).0.len()], 0.0_f32);
        for (steps, scale) in rows.filter(|row| row.len() == self.0.len()).map(split) {
            sum.iter_mut()
                .zip(steps)
                .for_each(|(sum, step)| *sum += f32::from(step.cast_signed()) * scale);
            count += 1.0;
        }
        (
            Self::new(&sum),
            sum.iter().map(|value| value * value).sum::<f32>().sqrt() / count.max(1.0),
        )
    }

    /// The cosine between this vector and each of `rows`, which lie end to end.
    pub fn similarities(&self, rows: &[u8]) -> Vec<f32> {
        let mut cosines = vec![0.0; rows.len() / self.0.len()];
        vectorised(
            #[inline(always)]
            || {
                for (out, row) in cosines.iter_mut().zip(rows.chunks_exact(self.0.len())) {
                    *out = cosine(&self.0, row);
                }
            },
        );
        cosines
    }
}

/// A row's values and its scale.
#[inline(always)]
pub(crate) fn split(row: &[u8]) -> (&[u8], f32) {
    row.split_last_chunk()
        .map_or((&[], 0.0), |(values, scale)| (values, f32::from_le_bytes(*scale)))
}

#[inline(always)]
fn cosine(a: &[u8], b: &[u8]) -> f32 {
    let ((a, a_scale), (b, b_scale)) = (split(a), split(b));
    let cosine = dot(a, b) as f32 * a_scale * b_scale;
    // Only a damaged row is out of range, and it must not spoil the statistics of a whole scan.
    if cosine.abs() <= 1.01 { cosine } else { 0.0 }
}

#[inline(always)]
fn dot(a: &[u8], b: &[u8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a as i8) * i32::from(b as i8)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wave(dimensions: usize, phase: f32) -> Vec<f32> {
        (0..dimensions).map(|i| (i as f32 * 0.7 + phase).sin() * 40.0).collect()
    }

    #[test]
    fn a_scan_agrees_with_the_exact_cosine_at_any_size() {
        let exact = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        for dimensions in [3, 64, 256, 301, 1536] {
            let query = wave(dimensions, 0.0);
            let others = [0.0, 0.5, 1.6, 3.0].map(|phase| wave(dimensions, phase));
            let rows: Vec<u8> = others.iter().flat_map(|other| Vector::new(other).0).collect();
            let found = Vector::new(&query).similarities(&rows);
            assert_eq!(found.len(), others.len());
            for (found, other) in found.iter().zip(&others) {
                let lengths = (exact(&query, &query) * exact(other, other)).sqrt();
                assert!((found - exact(&query, other) / lengths).abs() < 0.01, "{dimensions}");
            }
        }
    }

    #[test]
    fn the_mean_of_two_directions_lies_between_them_and_is_shorter() {
        let (east, north) = (Vector::new(&[1.0, 0.0]), Vector::new(&[0.0, 3.0]));
        let (mean, length) = east.mean_of([east.as_bytes(), north.as_bytes(), &[1]].into_iter());
        assert_eq!(mean, Vector::new(&[1.0, 1.0]));
        assert!((length - 0.5_f32.sqrt()).abs() < 0.01);
    }

    #[test]
    fn what_has_no_direction_is_similar_to_nothing() {
        let one = Vector::new(&[1.0, 2.0]);
        for values in [[0.0, 0.0], [f32::INFINITY, 1.0], [f32::NAN, f32::NAN]] {
            assert!(Vector::new(&values).is_zero());
            assert_eq!(one.similarity(Vector::new(&values).as_bytes()), 0.0);
        }
        assert_eq!(one.similarity(&[0xff; 6]), 0.0, "a damaged row");
        assert_eq!(one.similarity(Vector::new(&[1.0, 2.0, 3.0]).as_bytes()), 0.0, "another space");
    }
}
