//! Cells that no longer hold the value that was saved.

/// What a spreadsheet saves in place of text that it took for a formula, in the main European
/// languages. A pattern would also catch passwords such as `#SECRET!`.
const FORMULA_ERRORS: &str = "#NAME? #VALUE! #REF! #DIV/0! #ERROR! #N/A #NUM! #NULL! #SPILL! \
    #WERT! #BEZUG! #ZAHL! #NV #NOM? #VALEUR! #NOMBRE! #¿NOMBRE? #¡VALOR! #¡REF! #¡DIV/0! #N/D \
    #NOME? #VALORE! #VALOR! #RIF! #NAAM? #WAARDE! #VERW!";

/// Returns whether a cell is a formula's error, or a number rounded to a form like `1.23457E+11`.
pub fn by_spreadsheet(cell: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_rounded = cell.split_once("E+").is_some_and(|(digits, exponent)| {
        let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, "0"));
        whole.len() == 1 && [whole, fraction, exponent].into_iter().all(is_digits)
    });
    let is_libreoffice =
        cell.strip_prefix("Err:5").is_some_and(|it| it.len() == 2 && is_digits(it));
    is_rounded || is_libreoffice || FORMULA_ERRORS.split(' ').any(|error| error == cell)
}

/// Returns whether a cell has a KeePass placeholder that a generated password is too unlikely to
/// hold by chance.
pub fn is_reference(cell: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || " _-".contains(c));
    let mut fields = cell.split("{S:").skip(1).filter_map(|rest| rest.split_once('}'));
    cell.contains("{REF:") || cell.contains("{TOTP}") || fields.any(|(name, _)| is_name(name))
}

/// LastPass shows its export as a web page too, and a copy of that may keep the page's escapes.
pub fn by_html(cell: &str) -> bool {
    ["&amp;", "&lt;", "&gt;", "&quot;"].iter().any(|escape| cell.contains(escape))
}
