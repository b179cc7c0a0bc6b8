//! CSV whose cells stay text when a spreadsheet opens it.

use crate::error::{Error, Result};

/// The first row, after the byte order mark without which Excel would not read UTF-8.
pub fn heading(columns: &[&str]) -> Result<Vec<u8>> {
    Ok([
        "\u{feff}".as_bytes(),
        &rows([columns.iter().map(|name| (*name).to_owned()).collect()])?,
    ]
    .concat())
}

pub fn rows(rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    let as_text = |cell: String| {
        let is_formula = cell
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            || cell.starts_with(['\t', '\r']);
        if is_formula { format!("'{cell}") } else { cell }
    };
    rows.into_iter()
        .try_for_each(|cells| writer.write_record(cells.into_iter().map(as_text)))?;
    writer.into_inner().map_err(Error::internal)
}
