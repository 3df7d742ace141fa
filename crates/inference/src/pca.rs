//! Principal component analysis, to make a table narrower than the model it came from.

use rten_gemm::{GemmError, GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::Matrix;

/// Centres `rows`, each `width` long, and projects them on their `keep` main directions.
pub(crate) fn reduce(mut rows: Vec<f32>, width: usize, keep: usize) -> Result<Vec<f32>, GemmError> {
    let count = rows.len() / width;
    let mut sums = vec![0.0; width];
    for row in rows.chunks_exact(width) {
        sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    for row in rows.chunks_exact_mut(width) {
        row.iter_mut().zip(&sums).for_each(|(value, sum)| *value -= (sum / count as f64) as f32);
    }
    let rows = Matrix::from_data([count, width], &rows[..]);
    let directions =
        main_directions(&product(rows.transposed(), rows, width * width)?, width, keep);
    product(rows, Matrix::from_data([keep, width], &directions[..]).transposed(), count * keep)
}

fn product(a: Matrix, b: Matrix, size: usize) -> Result<Vec<f32>, GemmError> {
    let mut out = vec![0.0; size];
    GemmExecutor::<f32>::new().gemm(
        &mut out,
        GemmInputA::Unpacked(a),
        GemmInputB::Unpacked(b),
        GemmOptions::default(),
    )?;
    Ok(out)
}

/// The eigenvectors of a covariance matrix that have the largest eigenvalues.
///
/// This is the one-sided Jacobi method: pairs of rows are rotated until all are orthogonal, and
/// each row is then an eigenvector times its eigenvalue.
fn main_directions(covariance: &[f32], width: usize, keep: usize) -> Vec<f32> {
    const MAX_SWEEPS: usize = 30;
    let mut rows: Vec<Vec<f64>> = covariance
        .chunks_exact(width)
        .map(|row| row.iter().copied().map(f64::from).collect())
        .collect();
    for _ in 0..MAX_SWEEPS {
        let mut rotated = false;
        let mut rest = &mut rows[..];
        while let [first, others @ ..] = rest {
            for other in others.iter_mut() {
                rotated |= make_orthogonal(first, other);
            }
            rest = others;
        }
        if !rotated {
            break;
        }
    }
    rows.sort_by(|a, b| dot(b, b).total_cmp(&dot(a, a)));
    let unit = |row: Vec<f64>| {
        let length = dot(&row, &row).sqrt().max(f64::MIN_POSITIVE);
        row.into_iter().map(move |value| (value / length) as f32)
    };
    rows.into_iter().take(keep).flat_map(unit).collect()
}

/// Rotates two rows in their plane until they are orthogonal; false if they already were.
fn make_orthogonal(a: &mut [f64], b: &mut [f64]) -> bool {
    let (aa, bb, ab) = (dot(a, a), dot(b, b), dot(a, b));
    if ab.abs() <= 1e-6 * (aa * bb).sqrt() {
        return false;
    }
    let (sin, cos) = (0.5 * (2.0 * ab).atan2(aa - bb)).sin_cos();
    for (a, b) in a.iter_mut().zip(b) {
        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
    }
    true
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_on_a_tilted_plane_keep_their_coordinates_in_it() {
        let points = [(5.0, 0.0), (-5.0, 0.0), (0.0, 1.0), (0.0, -1.0)];
        let (long, short) = ([0.6, 0.0, 0.8], [0.0, 1.0, 0.0]);
        let rows =
            points.iter().flat_map(|(x, y)| (0..3).map(move |i| 7.0 + x * long[i] + y * short[i]));
        let reduced = reduce(rows.collect(), 3, 2).unwrap();
        for (found, (x, y)) in reduced.chunks(2).zip(points) {
            assert!((found[0].abs() - f32::abs(x)).abs() < 1e-3, "{reduced:?}");
            assert!((found[1].abs() - f32::abs(y)).abs() < 1e-3, "{reduced:?}");
        }
    }
}
