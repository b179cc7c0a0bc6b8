//! A rendered file with its headers, ready to be sent any number of times.

use mcpolicy_policy::text::short_sha256;
use std::io::{Cursor, Write};

use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::web::Bytes;
use actix_web::{HttpRequest, HttpResponse};
use mcpolicy_policy::allowlist::Grant;
use mcpolicy_policy::clients::LeftOut;

use crate::error::{Error, Result};

pub struct Download {
    pub bytes: Bytes,
    etag: HeaderValue,
    headers: Vec<(HeaderName, HeaderValue)>,
}

impl Download {
    pub fn new(
        name: &str,
        bytes: Vec<u8>,
        revision: i64,
        left_out: &[(&Grant, LeftOut)],
    ) -> Result<Self> {
        let value = |text: String| HeaderValue::try_from(text).map_err(Error::internal);
        let content_type = match name.rsplit('.').next() {
            Some("json") => "application/json",
            Some("toml") => "application/toml",
            Some("zip") => "application/zip",
            Some("jws") => "application/jose",
            Some("mobileconfig") => "application/x-apple-aspen-config",
            Some("reg") => "application/octet-stream",
            _ => "text/plain; charset=utf-8",
        };
        let mut headers = vec![
            (header::CONTENT_TYPE, HeaderValue::from_static(content_type)),
            (
                header::CONTENT_DISPOSITION,
                value(format!("attachment; filename=\"{name}\""))?,
            ),
            (
                header::CACHE_CONTROL,
                HeaderValue::from_static("private, no-cache"),
            ),
            (
                HeaderName::from_static("mcpolicy-revision"),
                revision.into(),
            ),
        ];
        // Proxies refuse long headers. The enforcement table has the whole list.
        let mut aliases: Vec<_> = left_out
            .iter()
            .map(|(grant, _)| grant.release.alias.as_str())
            .take(32)
            .collect();
        aliases.dedup();
        if !aliases.is_empty() {
            headers.push((
                HeaderName::from_static("mcpolicy-left-out"),
                value(aliases.join(", "))?,
            ));
        }
        Ok(Self {
            etag: value(format!("\"{}\"", short_sha256(&bytes)))?,
            bytes: bytes.into(),
            headers,
        })
    }

    /// To be read where it is, and not saved as a file.
    pub fn inline(mut self) -> Self {
        self.headers
            .retain(|(name, _)| name != header::CONTENT_DISPOSITION);
        self
    }

    pub fn respond(&self, request: &HttpRequest) -> HttpResponse {
        let offered = request
            .headers()
            .get(header::IF_NONE_MATCH)
            .and_then(|tags| tags.to_str().ok());
        let is_known = offered.is_some_and(|tags| {
            tags.split(',')
                .any(|tag| self.etag == tag.trim().trim_start_matches("W/"))
        });
        let mut response = if is_known {
            HttpResponse::NotModified().finish()
        } else {
            HttpResponse::Ok().body(self.bytes.clone())
        };
        response
            .headers_mut()
            .insert(header::ETAG, self.etag.clone());
        for (name, value) in &self.headers {
            response.headers_mut().insert(name.clone(), value.clone());
        }
        response
    }
}

/// With fixed dates, so that a revision always gives the same bytes.
pub fn zip(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(
            name,
            zip::write::SimpleFileOptions::DEFAULT.unix_permissions(0o644),
        )?;
        archive.write_all(&bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}
