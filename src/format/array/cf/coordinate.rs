//! A variable that holds coordinates, and what they measure.

use crate::error::{Result, bail};
use crate::format::array::variable::MAX_VALUES;
use crate::format::array::{Group, Values, Variable};
use crate::geometry::nanometres;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Longitude,
    Latitude,
    X,
    Y,
    Time,
    /// A height, a depth or a pressure.
    Level,
    /// A member of an ensemble.
    Member,
}

#[derive(Clone)]
pub(super) struct Coordinate {
    pub name: String,
    pub variable: Variable,
    pub role: Option<Role>,
}

/// Unpacked values, with NaN for those that are missing.
pub(super) struct Numbers {
    pub values: Vec<f64>,
    /// The relative error with which they were stored.
    pub precision: f64,
}

impl Role {
    pub(super) fn of_name(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "lon" | "long" | "longitude" | "lons" | "nav_lon" => Self::Longitude,
            "lat" | "latitude" | "lats" | "nav_lat" => Self::Latitude,
            "x" | "rlon" | "xc" | "easting" => Self::X,
            "y" | "rlat" | "yc" | "northing" => Self::Y,
            "lev" | "level" | "plev" | "pressure_level" | "depth" => Self::Level,
            "number" | "member" | "member_id" | "realization" | "ensemble" => Self::Member,
            _ => return None,
        })
    }

    fn of(variable: &Variable) -> Option<Self> {
        let units = variable.text("units").to_lowercase();
        let heading = units.strip_prefix("degree").map(|it| it.trim_start_matches(['s', '_', ' ']));
        let axis = variable.text("axis").to_lowercase();
        Some(match (variable.text("standard_name"), heading, axis.as_str()) {
            _ if units.contains(" since ") => Self::Time,
            ("grid_longitude" | "projection_x_coordinate", ..) => Self::X,
            ("grid_latitude" | "projection_y_coordinate", ..) => Self::Y,
            ("projection_x_angular_coordinate", ..) => Self::X,
            ("projection_y_angular_coordinate", ..) => Self::Y,
            ("longitude", ..) | (_, Some("east" | "e"), _) => Self::Longitude,
            ("latitude", ..) | (_, Some("north" | "n"), _) => Self::Latitude,
            ("realization", ..) => Self::Member,
            ("time", ..) | (.., "t") => Self::Time,
            (.., "x") => Self::X,
            (.., "y") => Self::Y,
            (.., "z") => Self::Level,
            _ if ["pa", "hpa", "mbar", "millibar", "millibars"].contains(&&*units) => Self::Level,
            _ if !variable.text("positive").is_empty() => Self::Level,
            _ => return None,
        })
    }

    pub(super) fn is_geographic(self) -> bool {
        matches!(self, Self::Longitude | Self::Latitude)
    }
}

impl Coordinate {
    pub(super) fn find(group: &dyn Group, name: &str) -> Result<Option<Self>> {
        let found = if name.is_empty() { None } else { group.variable(name)? };
        Ok(found.map(|variable| {
            let mut found = Self { name: name.into(), role: Role::of(&variable), variable };
            found.role = match (found.role, Role::of_name(name), found.metres()) {
                // Tools keep the name `lat` for what they have projected.
                (None | Some(Role::Longitude), Some(Role::Longitude), Some(_)) => Some(Role::X),
                (None | Some(Role::Latitude), Some(Role::Latitude), Some(_)) => Some(Role::Y),
                (Some(Role::X), named @ Some(Role::Longitude), None)
                | (Some(Role::Y), named @ Some(Role::Latitude), None)
                    if found.variable.text("standard_name").is_empty() =>
                {
                    named
                }
                (stated, named, _) => stated.or(named),
            };
            found
        }))
    }

    pub(super) fn is_geographic(&self) -> bool {
        self.role.is_some_and(Role::is_geographic)
    }

    pub(super) fn has_dates(&self) -> bool {
        self.variable.text("units").to_lowercase().contains(" since ")
    }

    /// The metres in its unit, if that is a length such as `km` or `100 km`.
    pub(super) fn metres(&self) -> Option<f64> {
        let units = self.variable.text("units");
        let counted = units.split_once(' ').and_then(|(n, unit)| Some((n.parse().ok()?, unit)));
        let (count, unit): (f64, _) = counted.unwrap_or((1.0, units));
        let metres = match unit.to_lowercase().replace('_', " ").as_str() {
            "us survey foot" | "us survey feet" => 1200.0 / 3937.0,
            "ft" | "foot" | "feet" => 0.3048,
            _ => nanometres(unit)? / 1e9,
        };
        Some(count * metres).filter(|metres| metres.is_normal() && *metres > 0.0)
    }

    /// The radians in its unit, if that is one of them or a part.
    pub(super) fn radians(&self) -> Option<f64> {
        match self.variable.text("units").to_lowercase().trim_end_matches('s') {
            "rad" | "radian" => Some(1.0),
            "urad" | "microradian" => Some(1e-6),
            _ => None,
        }
    }

    pub(super) fn values(&self, group: &dyn Group) -> Result<Option<Values>> {
        let count = self.variable.count();
        if count > MAX_VALUES {
            bail!(
                Data,
                "has {count} coordinates in `{}`, but the limit is {MAX_VALUES}; store it in parts",
                self.name
            );
        }
        group.values(&self.name)
    }

    /// `None` unless it holds numbers.
    pub(super) fn numbers(&self, group: &dyn Group) -> Result<Option<Numbers>> {
        Ok(self.values(group)?.and_then(|values| self.unpacked(values)))
    }

    pub(super) fn unpacked(&self, values: Values) -> Option<Numbers> {
        let (mut values, precision): (Vec<f64>, _) = match values {
            Values::Integers(all) => (all.into_iter().map(|it| it as f64).collect(), f64::EPSILON),
            Values::Singles(all) => (all.into_iter().map(f64::from).collect(), f32::EPSILON.into()),
            Values::Doubles(all) => (all, f64::EPSILON),
            Values::Texts(_) => return None,
        };
        let fill = self.variable.number("_FillValue");
        let scale = self.variable.number("scale_factor").unwrap_or(1.0);
        let offset = self.variable.number("add_offset").unwrap_or(0.0);
        for value in &mut values {
            // Zarr 2 has a fill of 0 where its writer chose none.
            let is_missing = Some(*value) == fill && *value != 0.0;
            *value = if is_missing { f64::NAN } else { *value * scale + offset };
        }
        (values.len() as u64 == self.variable.count()).then_some(Numbers { values, precision })
    }

    /// The variable that has the two ends of each of its cells, with this one's units by default.
    pub(super) fn bounds(&self, group: &dyn Group) -> Result<Option<Self>> {
        let fits =
            |bounds: &Self| bounds.variable.count() == self.variable.count().saturating_mul(2);
        let mut bounds = Self::find(group, self.variable.text("bounds"))?.filter(fits);
        for key in ["units", "calendar"] {
            if let Some((bounds, own)) = bounds.as_mut().zip(self.variable.attributes.get(key)) {
                bounds.variable.attributes.entry(key).or_insert_with(|| own.clone());
            }
        }
        Ok(bounds)
    }
}
