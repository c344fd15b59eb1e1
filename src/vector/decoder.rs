//! The text of a layer that GDAL reads, in whatever encoding.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};

use encoding_rs::{Encoding, UTF_8};
use gdal::Metadata;
use gdal::vector::{Feature, Layer, LayerAccess, LayerCaps};

use crate::error::{Result, bail};

/// It puts no stand-in for bytes that it cannot read, as that would make names alike.
pub(super) struct Decoder {
    chosen: Option<&'static Encoding>,
    /// Whether the file says what its encoding is, so that GDAL gives UTF-8.
    is_stated: bool,
}

impl Decoder {
    pub(super) fn new(layer: &Layer, chosen: Option<&'static Encoding>) -> Self {
        let stated = layer.metadata_item("ENCODING_FROM_CPG", "SHAPEFILE");
        let is_stated = layer.has_capability(LayerCaps::OLCStringsAsUTF8)
            || stated.is_some_and(|name| Encoding::for_label(name.as_bytes()) == Some(UTF_8));
        Self { chosen, is_stated }
    }

    /// # Safety
    ///
    /// `text` must end in NUL.
    unsafe fn text(&self, text: *const c_char) -> Result<String> {
        // SAFETY: as the caller promises.
        let bytes = unsafe { CStr::from_ptr(text) }.to_bytes();
        let is_unicode = self.is_stated && str::from_utf8(bytes).is_ok();
        let encoding = self.chosen.filter(|_| !is_unicode).unwrap_or(UTF_8);
        match encoding.decode_without_bom_handling_and_without_replacement(bytes) {
            Some(text) => Ok(text.into()),
            None => bail!(
                Data,
                "the text `{}` is not {}; name the file's `encoding`, such as cp1252 or gbk",
                bytes.escape_ascii(),
                encoding.name()
            ),
        }
    }

    pub(super) fn field(&self, feature: &Feature, field: usize) -> Result<String> {
        // SAFETY: the feature is live and has the field, and GDAL's text is never null.
        unsafe { self.text(gdal_sys::OGR_F_GetFieldAsString(feature.c_feature(), field as i32)) }
    }

    /// A name that cannot be read matters only if it is asked for.
    pub(super) fn field_names(&self, layer: &Layer) -> Vec<String> {
        let name = |(number, field): (i32, gdal::vector::Field)| {
            // SAFETY: the layer is live and has the field, whose name is never null.
            let name = unsafe {
                let field = gdal_sys::OGR_FD_GetFieldDefn(layer.defn().c_defn(), number);
                self.text(gdal_sys::OGR_Fld_GetNameRef(field))
            };
            name.unwrap_or_else(|_| format!("{} (set `encoding` to read it)", field.name()))
        };
        (0..).zip(layer.defn().fields()).map(name).collect()
    }

    /// GDAL compares bytes, so the condition must be in the encoding of the text that it gives.
    pub(super) fn set_filter(&self, layer: &mut Layer, filter: &str) -> Result<bool> {
        if !filter.is_ascii() && self.chosen.is_none() {
            let count = layer.defn().fields().count();
            for feature in layer.features() {
                (0..count).try_for_each(|field| self.field(&feature, field).map(drop))?;
            }
        }
        let (filter, ..) = self.chosen.filter(|_| !self.is_stated).unwrap_or(UTF_8).encode(filter);
        let Ok(filter) = CString::new(filter) else { return Ok(false) };
        // SAFETY: the layer is live, and GDAL copies the text.
        let code = unsafe { gdal_sys::OGR_L_SetAttributeFilter(layer.c_layer(), filter.as_ptr()) };
        Ok(code == gdal_sys::OGRErr::OGRERR_NONE)
    }
}
