//! From an array's coordinates and its stated CRS and transform to its grid.

use super::coordinate::{Coordinate, Numbers, Role};
use super::mapping::Mapping;
use super::regular::Regular;
use crate::error::{Result, bail};
use crate::format::array::Group;
use crate::geometry::{Affine, Crs, Depth, Grid};

/// The most points of a table of latitudes that is read to see if it is a regular grid.
const MAX_TABLE: u64 = 4_000_000;

pub(super) enum Place {
    Nowhere,
    /// With the nanometres in the unit that was named, if it has no CRS.
    On(Grid, Option<f64>),
    /// Why its coordinates make no grid.
    Irregular(String),
}

/// All that speaks of where an array lies.
pub(super) struct Placing<'a> {
    pub group: &'a dyn Group,
    pub mapping: &'a Mapping,
    pub crs: Option<&'a Crs>,
    /// The coordinates along z, y and x.
    pub axes: [Option<&'a Coordinate>; 3],
    /// Latitudes and longitudes for each pixel.
    pub tables: Option<[&'a Coordinate; 2]>,
    /// The height and the width.
    pub shape: [u64; 2],
}

/// Coordinates along an axis, and their spacing if it is even.
type Line<'a> = (&'a Coordinate, Option<Regular>);

impl<'a> Placing<'a> {
    /// Coordinates win over a stated transform, which tools leave stale when they cut an array.
    pub(super) fn place(&self) -> Result<Place> {
        let stated = self.mapping.transform().filter(Affine::is_invertible);
        let stated = stated.filter(|&affine| self.crs.is_some() || affine != Affine::IDENTITY);
        let y = self.line(self.axes[1], stated.map(|affine| affine.0[4]))?;
        let x = self.line(self.axes[2], stated.map(|affine| affine.0[0]))?;
        let counts = |(coordinate, spacing): &Line<'_>| {
            let is_degrees = coordinate.is_geographic() && self.shape[0] <= 90;
            spacing.is_some_and(|it| it.counts_pixels())
                && !(is_degrees || coordinate.metres().is_some())
        };
        let needs_any = self.crs.is_some() && stated.is_none() && self.tables.is_none();
        let lines = y.zip(x).filter(|(y, x)| needs_any || !(counts(y) && counts(x)));
        let is_measured = |(x, _): Line<'_>| {
            self.crs.is_some() || x.is_geographic() || x.metres().is_some() || self.tables.is_none()
        };
        match (lines, stated, self.tables) {
            (Some((y, x)), ..) if is_measured(x) => self.on_lines([y, x], self.crs, stated),
            (_, Some(affine), _) => Ok(Place::On(Grid::new(affine, self.crs.cloned()), None)),
            (.., Some(tables)) => self.on_tables(tables),
            _ if self.crs.is_some() => {
                bail!(Data, "has a CRS, but neither coordinates nor a transform; add them")
            }
            _ => Ok(Place::Nowhere),
        }
    }

    /// `step` is the stated one, which a single coordinate needs unless it has bounds.
    fn line(&self, of: Option<&'a Coordinate>, step: Option<f64>) -> Result<Option<Line<'a>>> {
        let Some(coordinate) = of.filter(|it| it.role != Some(Role::Time)) else { return Ok(None) };
        let Some(numbers) = coordinate.numbers(self.group)? else { return Ok(None) };
        let [centre] = numbers.values[..] else {
            return Ok(Some((coordinate, spacing(coordinate, numbers))));
        };
        let bounds = coordinate.bounds(self.group)?.map(|bounds| bounds.numbers(self.group));
        let width = bounds.transpose()?.flatten().map(|ends| ends.values[1] - ends.values[0]);
        let step = width.or(step).filter(|step| step.is_normal());
        Ok(Some((coordinate, step.map(|step| Regular::around(centre, step)))))
    }

    fn on_lines(
        &self,
        lines: [Line<'_>; 2],
        crs: Option<&Crs>,
        stated: Option<Affine>,
    ) -> Result<Place> {
        let [(along_y, Some(y)), (along_x, Some(x))] = lines else {
            return Ok(uneven(lines[usize::from(lines[0].1.is_some())].0));
        };
        let reach = |role| lines.iter().find(|it| it.0.role == Some(role))?.1.map(|it| it.reach());
        let are_degrees = reach(Role::Latitude).is_some_and(|degrees| degrees <= 90.001)
            && reach(Role::Longitude).is_some_and(|degrees| degrees <= 720.0);
        let crs = match crs {
            // Such a CRS is that of other variables, or of the data before it was resampled.
            Some(crs) if are_degrees && crs.full_turn().is_none() => Some(Crs::lon_lat()?),
            None if are_degrees => Some(Crs::lon_lat()?),
            crs => crs.cloned(),
        };
        let (Some(y_unit), Some(x_unit)) =
            (self.unit(along_y, y, crs.as_ref()), self.unit(along_x, x, crs.as_ref()))
        else {
            let (name, units) = (&along_x.name, along_x.variable.text("units"));
            return Ok(Place::Irregular(format!("`{name}` is in {units}, which its CRS is not")));
        };
        // A map in metres keeps its numbers, as it would with a world file.
        let is_plain = crs.is_none() && self.axes[0].is_none() && [y_unit, x_unit] == [1e9; 2];
        let (y_unit, x_unit) = if is_plain { (1.0, 1.0) } else { (y_unit, x_unit) };
        let (y, x) = (y.scaled(y_unit), x.scaled(x_unit));
        // `axes` may have taken latitude for x.
        let is_turned = matches!(along_x.role, Some(Role::Latitude | Role::Y))
            && matches!(along_y.role, Some(Role::Longitude | Role::X));
        let affine = match stated {
            _ if is_turned => Affine([0.0, y.step, y.edge, x.step, 0.0, x.edge]),
            Some(stated @ Affine([a, _, c, _, e, f])) if x.fits(c, a) && y.fits(f, e) => stated,
            _ => Affine([x.step, 0.0, x.edge, 0.0, y.step, y.edge]),
        };
        if !affine.is_invertible() {
            return Ok(uneven(along_x));
        }
        let named = along_x.metres().filter(|_| crs.is_none() && !is_plain).map(|_| x_unit);
        let depth = match self.line(self.axes[0].filter(|_| crs.is_none()), Some(1.0))? {
            None => Depth::UNIT,
            Some((along_z, z)) => {
                let unit = along_z.metres().map_or(x_unit, |metres| metres * 1e9);
                let z = z.map(|z| z.scaled(unit));
                match z.filter(|z| z.step.is_normal() && z.edge.is_finite()) {
                    Some(z) => Depth { origin: z.edge, step: z.step },
                    None => return Ok(uneven(along_z)),
                }
            }
        };
        Ok(Place::On(Grid { affine, crs, depth }, named))
    }

    /// The grid's units in one of a coordinate's. `None` if they measure different things.
    fn unit(&self, coordinate: &Coordinate, spacing: Regular, crs: Option<&Crs>) -> Option<f64> {
        let Some(crs) = crs else { return Some(coordinate.metres().map_or(1.0, |it| it * 1e9)) };
        // Users who multiply angles by the satellite's height leave the unit as it was.
        let radians = coordinate.radians().filter(|unit| spacing.reach() * unit < 7.0);
        let unit = match (crs.metres_per_unit(), coordinate.metres(), radians) {
            (Some(own), Some(metres), _) => metres / own,
            (Some(own), _, Some(radians)) => radians * self.mapping.satellite_height()? / own,
            (None, _, Some(radians)) => radians.to_degrees(),
            // Tools keep the unit, too, of what they have taken to degrees.
            (None, Some(_), _) if spacing.reach() > 720.0 => return None,
            _ => 1.0,
        };
        // Files say `feet` for either foot.
        Some(if (unit - 1.0).abs() < 1e-5 { 1.0 } else { unit })
    }

    /// Tables whose rows, or columns, are all the same are a regular grid written out in full.
    fn on_tables(&self, [lat, lon]: [&Coordinate; 2]) -> Result<Place> {
        let width = self.shape[1] as usize;
        let read = |table: &Coordinate| {
            let Some((_, &[rows, columns])) = table.variable.shape.split_last_chunk() else {
                return Ok(None);
            };
            match [rows, columns] == self.shape && table.variable.count() <= MAX_TABLE {
                true => table.numbers(self.group),
                false => Ok(None),
            }
        };
        let line = |table: &Coordinate, stride: usize, len: usize| -> Result<_> {
            let Some(Numbers { values: all, precision }) = read(table)? else { return Ok(None) };
            let values = Vec::from_iter(all.iter().copied().step_by(stride).take(len));
            let spacing = spacing(table, Numbers { values: values.clone(), precision });
            Ok(spacing.filter(|spacing| {
                let strays = |(at, value): (usize, &f64)| (value - values[at / stride % len]).abs();
                all.iter().enumerate().map(strays).all(|by| by <= spacing.step.abs() / 100.0)
            }))
        };
        match (line(lat, width, self.shape[0] as usize)?, line(lon, 1, width)?) {
            (y @ Some(_), x @ Some(_)) => self.on_lines([(lat, y), (lon, x)], self.crs, None),
            _ => Ok(Place::Irregular(format!(
                "its coordinates `{}` and `{}` have two axes each, and make no regular grid",
                lat.name, lon.name
            ))),
        }
    }
}

fn spacing(coordinate: &Coordinate, Numbers { mut values, precision }: Numbers) -> Option<Regular> {
    let plain = Regular::of(&values, precision);
    if plain.is_some() || coordinate.role != Some(Role::Longitude) {
        return plain;
    }
    // Longitudes may start again from -180 or from 0.
    for at in 1..values.len() {
        values[at] -= ((values[at] - values[at - 1]) / 360.0).round() * 360.0;
    }
    Regular::of(&values, precision)
}

fn uneven(coordinate: &Coordinate) -> Place {
    Place::Irregular(match coordinate.variable.count() {
        1 => format!(
            "`{}` has one coordinate and no bounds, so its pixels have no size",
            coordinate.name
        ),
        _ => format!("its coordinates `{}` are not evenly spaced", coordinate.name),
    })
}
