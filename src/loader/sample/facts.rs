//! What models ask for beside pixels: the place, the dates, the pixel size and the wavelengths.

use super::plan::Plan;
use crate::error::Result;
use crate::geometry::{Bounds, Crs, nominal_if_true};
use crate::loader::Job;
use crate::loader::batch::{Fact, Field};
use crate::parse::calendar::Calendar::ProlepticGregorian as Gregorian;
use crate::parse::calendar::DAY;
use crate::parse::period::Period;
use crate::vector::Cell;

/// Fills a sample's share of the array of one fact.
pub(super) fn fill(
    job: &Job,
    plan: &Plan,
    (field, fact): (&Field, Fact),
    out: &mut [u8],
) -> Result<()> {
    let (dataset, reads, layer) = (job.dataset(), &plan.reads, field.layer);
    let (view, window) = reads.layer(dataset, layer);
    let centre = Bounds::of_window(&window).centre();
    let times = || reads.steps_of(layer).iter().map(|step| step.time.filter(|it| !it.is_step()));
    let numbers: Vec<f64> = match fact {
        Fact::Centre => {
            let mut point = [view.grid.affine.apply(centre)];
            match view.grid.crs.as_ref().filter(|crs| crs.is_on_earth()) {
                Some(crs) => crs.transform(&Crs::lon_lat()?, &mut point)?,
                None => point = [[f64::NAN; 2]],
            }
            let [longitude, latitude] = point[0];
            let turns = if longitude.abs() > 180.0 { (longitude / 360.0).round() } else { 0.0 };
            vec![longitude - 360.0 * turns, latitude]
        }
        Fact::Days => {
            times().map(|time| time.map_or(f64::NAN, |it| it.start as f64 / DAY as f64)).collect()
        }
        Fact::Date => {
            let assets = reads.steps_of(layer).iter().map(|step| step.asset);
            let hours = times().zip(assets).map(|(time, asset)| {
                let asset = &dataset.layers()[layer].assets()[asset? as usize];
                asset.hour.filter(|_| asset.time == time)
            });
            times()
                .zip(hours)
                .flat_map(|(time, hour)| date(time, hour))
                .map(|it| it as f64)
                .collect()
        }
        Fact::PixelSize => {
            let measured = view.grid.ground_steps(centre, [[1.0, 0.0], [0.0, 1.0]])?;
            let nominal = view.grid.pixel_size(centre);
            let [x, y] = [0, 1].map(|axis| nominal_if_true(measured[axis], nominal[axis]));
            let unit = dataset.asset(view.placement).main().grid_unit.map_or(f64::NAN, |_| 1e-9);
            vec![(x * y).sqrt() * if view.grid.crs.is_some() { 1.0 } else { unit }]
        }
        Fact::Wavelengths => {
            let open = &dataset.layers()[layer];
            let shown = reads.steps_of(layer).iter().find_map(|step| step.asset).unwrap_or(0);
            let stated = open.assets()[shown as usize].wavelengths();
            match open.options.wavelengths.is_empty() {
                true => stated.map(|own| own.map_or(f64::NAN, f64::from)).collect(),
                false => open.options.wavelengths.clone(),
            }
        }
        Fact::Column(column) => {
            let cell =
                job.sampler.space().place(plan.position).map(|(all, it)| &all.cells(it)[column]);
            if let Some(&Cell::Whole(whole)) = cell {
                field.data_type.fill(out, i128::from(whole));
                return Ok(());
            }
            vec![cell.and_then(Cell::number).unwrap_or(f64::NAN)]
        }
    };
    let numbers = numbers.into_iter().chain(std::iter::repeat(f64::NAN));
    for (out, number) in out.chunks_exact_mut(field.data_type.size()).zip(numbers) {
        field.data_type.fill(out, number);
    }
    Ok(())
}

/// Its year, month, day, day of the year and hour; all 0 if there is none.
fn date(time: Option<Period>, hour: Option<u8>) -> [i64; 5] {
    let Some(Period { start, .. }) = time else { return [0; 5] };
    let number = start.div_euclid(DAY);
    let [year, month, day] = Gregorian.date(number);
    let hour = hour.map_or(start.rem_euclid(DAY) / 3600, i64::from);
    [year, month, day, number - Gregorian.day([year, 1, 1]) + 1, hour]
}
