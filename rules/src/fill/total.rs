//! Finds the total that a checkout page claims, in the text that it shows.

use std::collections::BTreeSet;

/// No label with its amount is longer.
const MAX_LINE_BYTES: usize = 300;
/// A card's number has more, so none can pass for an amount.
const MAX_DIGITS: usize = 11;

/// Each of these starts a cell that names the sum to be paid.
const LABELS: &str = "total|grand total|order total|your total|estimated total|total amount|\
    total price|total cost|total due|total due today|total due now|total today|total to pay|\
    total payable|total charge|total payment|payment total|amount due|amount to pay|\
    amount payable|balance due|due today|due now|to pay|you pay|\
    gesamt|gesamtsumme|gesamtbetrag|gesamtpreis|endbetrag|zu zahlen|\
    total ttc|montant total|total à payer|à payer|importe total|total a pagar|total del pedido|\
    valor total|totale|totale ordine|totaal|totaalbedrag|te betalen|totalt|att betala|i alt|\
    yhteensä|razem|do zapłaty|celkem|toplam|итого|к оплате|\
    合計|合計金額|お支払い金額|ご請求額|合计|总计|總計|합계|총 결제 금액";
/// These start a button that names the sum. An advertisement for instalments starts so too.
const BUTTONS: &str = "pay|pay now|payer|pagar|paga";
/// These may stand between a label and its amount.
const FILLERS: &str = ":|：|-|–|—|·|•|incl.|incl|inc.|including|inkl.|vat|tax|taxes|gst|mwst.|mwst";
const CODES: &str = "AED|ARS|AUD|BDT|BGN|BHD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|\
    IDR|ILS|INR|ISK|JOD|JPY|KES|KRW|KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NZD|OMR|PEN|PHP|PKR|PLN|QAR|\
    RON|RSD|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR";
const CURRENCY_WORDS: &str = "kr|kr.|zł|Kč|Ft|lei|Rs|Rs.|Fr.|RM|Rp|R|TL|руб.|円|元|원";

/// A piece of visible text, with its box in pixels.
#[derive(Clone, Debug)]
pub struct TextRun<'a> {
    pub text: &'a str,
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

/// All that a page calls its total. Two are equal if they name the same sums, however often and in
/// whatever notation.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Each is in hundredths.
    values: BTreeSet<u64>,
    symbols: BTreeSet<String>,
    codes: BTreeSet<String>,
    /// The page's fullest spelling of a sum.
    text: String,
}

#[derive(Default)]
struct Amount<'a> {
    value: u64,
    symbol: Option<&'a str>,
    code: Option<&'a str>,
    text: &'a str,
}

impl Totals {
    /// Adds the totals of one document, whose runs are in its order.
    pub fn read(&mut self, runs: &[TextRun<'_>]) {
        let lines = lines(runs);
        for (at, cells) in lines.iter().enumerate() {
            for start in 0..cells.len() {
                let Some(line) = joined(&cells[start..]) else { continue };
                let below = lines.get(at + 1).filter(|_| cells.len() == 1);
                let below = below.and_then(|cells| joined(cells)).unwrap_or_default();
                let button = joined(&cells[start..=start]).unwrap_or_default();
                let found = after(LABELS, &line).find_map(|rest| match rest {
                    "" => whole_amount(&below),
                    _ => only_amount(rest),
                });
                if let Some(amount) =
                    found.or_else(|| after(BUTTONS, &button).find_map(whole_amount))
                {
                    self.add(&amount);
                }
            }
        }
    }

    /// Returns the total in the page's own spelling, if the page plainly has one.
    pub fn plain(&self) -> Option<&str> {
        let is_one = self.values.len() == 1 && self.symbols.len() <= 1 && self.codes.len() <= 1;
        is_one.then_some(&self.text)
    }

    fn add(&mut self, amount: &Amount<'_>) {
        self.values.insert(amount.value);
        self.symbols.extend(amount.symbol.map(str::to_owned));
        self.codes.extend(amount.code.map(str::to_owned));
        if amount.text.len() > self.text.len() {
            self.text = amount.text.replace("  ", " ");
        }
    }
}

impl PartialEq for Totals {
    fn eq(&self, other: &Self) -> bool {
        (&self.values, &self.symbols, &self.codes) == (&other.values, &other.symbols, &other.codes)
    }
}

/// Groups runs into lines as a person sees them, and each line into cells that a gap divides.
fn lines(runs: &[TextRun<'_>]) -> Vec<Vec<String>> {
    let is_level = |one: &TextRun<'_>, other: &TextRun<'_>| {
        let overlap = (one.top + one.height).min(other.top + other.height) - one.top.max(other.top);
        overlap > one.height.min(other.height) / 2.0
    };
    let line = |runs: &[TextRun<'_>]| {
        let mut runs: Vec<_> = runs.iter().collect();
        runs.sort_by(|one, other| one.left.total_cmp(&other.left));
        let (mut cells, mut last) = (Vec::<String>::new(), None::<&TextRun<'_>>);
        for run in runs {
            let gap = last.map_or(f64::MAX, |last| run.left - last.left - last.width);
            match (cells.last_mut(), last) {
                (Some(cell), Some(last)) if gap < run.height / 2.0 => {
                    // Shops draw cents small or raised, with no separator.
                    let is_cents = cell.ends_with(|c: char| c.is_ascii_digit())
                        && run.text.trim_end().len() == 2
                        && run.text.trim_end().bytes().all(|byte| byte.is_ascii_digit())
                        && (run.height - last.height).abs() + (run.top - last.top).abs() > 1.0;
                    cell.extend(is_cents.then_some('.').or((gap > 2.0).then_some(' ')));
                    cell.push_str(run.text);
                }
                _ => cells.push(run.text.to_owned()),
            }
            last = Some(run);
        }
        cells.retain(|cell| !cell.trim().is_empty());
        cells
    };
    runs.chunk_by(is_level).map(line).filter(|cells| !cells.is_empty()).collect()
}

/// Returns cells as one text, without asides such as `(3 items)`, unless it is too long for a total.
/// Two spaces divide the cells, so that no number continues into the next.
fn joined(cells: &[String]) -> Option<String> {
    let mut text = String::new();
    for cell in cells {
        let cell = cell.replace(['\u{200b}', '\u{200e}', '\u{200f}'], "");
        text += &cell.split_whitespace().collect::<Vec<_>>().join(" ");
        text += "  ";
        if text.len() > MAX_LINE_BYTES {
            return None;
        }
    }
    while let Some((before, rest)) = text.split_once(['(', '（'])
        && let Some((aside, rest)) = rest.split_once([')', '）'])
    {
        let kept = if is_one_of(CODES, aside) { aside } else { "" };
        text = format!("{before}{kept}{rest}");
    }
    Some(text.trim().to_owned())
}

/// Returns what follows each of `labels` that `text` starts with.
fn after<'a>(labels: &'static str, text: &'a str) -> impl Iterator<Item = &'a str> {
    let first = text.chars().next().and_then(|c| c.to_lowercase().next());
    let labels = labels.split('|').filter(move |label| label.chars().next() == first);
    labels.filter_map(move |label| {
        let mut rest = without(label, text)?;
        while let Some(shorter) = FILLERS.split('|').find_map(|filler| without(filler, rest)) {
            // "Total tax" is no total, though "Total incl. tax" is. A sign makes a discount.
            let skipped = &rest[..rest.len() - shorter.len()];
            let has_included = text[..text.len() - rest.len()].to_lowercase().contains(" in");
            let is_tax = skipped.starts_with(char::is_alphabetic)
                && !skipped.to_lowercase().starts_with("in");
            if is_tax && !has_included || matches!(skipped, "-" | "–") {
                return None;
            }
            rest = shorter;
        }
        Some(rest)
    })
}

/// Strips a whole lower-case `word` from the start of `text`, whatever its case there.
fn without<'a>(word: &str, text: &'a str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    let goes_on = word.ends_with(char::is_alphabetic) && rest.starts_with(char::is_lowercase);
    (start.to_lowercase() == word && !goes_on).then(|| rest.trim_start())
}

fn whole_amount(text: &str) -> Option<Amount<'_>> {
    amount(text).filter(|(_, rest)| rest.is_empty()).map(|(amount, _)| amount)
}

/// Returns the amount that starts `text`, unless another number follows it.
fn only_amount(text: &str) -> Option<Amount<'_>> {
    amount(text).filter(|(_, rest)| !rest.contains(char::is_numeric)).map(|(amount, _)| amount)
}

/// Reads an amount such as `USD $1,234.50` or `12,50 €`, and returns the rest of the text.
fn amount(text: &str) -> Option<(Amount<'_>, &str)> {
    let mut amount = Amount::default();
    let digits = amount.take_currency(text).trim_start();
    let (value, has_cents, rest) = number(digits)?;
    let rest = amount.take_currency(rest);
    (amount.value, amount.text) = (value, &text[..text.len() - rest.len()]);
    let is_money = has_cents || amount.symbol.or(amount.code).is_some();
    // "$5k" and "10.00%" mean something else.
    let goes_on = rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '%');
    (is_money && !goes_on).then_some((amount, rest.trim_start()))
}

impl<'a> Amount<'a> {
    /// Takes a code and a symbol from the start of `text`, and returns the rest.
    fn take_currency(&mut self, mut text: &'a str) -> &'a str {
        loop {
            let start = text.trim_start();
            let end = start.find(|c: char| c.is_ascii_digit() || c == ' ' || c == '/');
            let (word, rest) = start.split_at(end.unwrap_or(start.len()));
            let letters = word.strip_suffix(is_currency_sign);
            if self.code.is_none() && start.get(..3).is_some_and(|code| is_one_of(CODES, code)) {
                (self.code, text) = (start.get(..3), &start[3..]);
            } else if self.symbol.is_none()
                && (is_one_of(CURRENCY_WORDS, word)
                    || letters.is_some_and(|it| {
                        it.len() <= 3 && it.bytes().all(|byte| byte.is_ascii_uppercase())
                    }))
            {
                (self.symbol, text) = (Some(word), rest);
            } else {
                return text;
            }
        }
    }
}

/// Returns a number in hundredths, whether it has two decimals, and the rest of the text.
fn number(text: &str) -> Option<(u64, bool, &str)> {
    let count = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let (first, mut rest) = text.split_at(count(text));
    let (mut whole, mut cents) = (first.to_owned(), "");
    while cents.is_empty()
        && let Some(next) = rest.strip_prefix([',', '.', ' ', '\'', '’'])
    {
        let (group, after) = next.split_at(count(next));
        let is_decimal = rest.starts_with([',', '.']);
        match group.len() {
            3 => whole += group,
            // India groups by two: 1,23,456.
            2 if rest.starts_with(',')
                && after.strip_prefix(',').is_some_and(|it| count(it) > 1) =>
            {
                whole += group;
            }
            1 | 2 if is_decimal => cents = group,
            _ => break,
        }
        rest = after;
    }
    let value = format!("{whole}{cents:0<2}").parse().ok();
    let is_amount = !first.is_empty() && whole.len() + cents.len() <= MAX_DIGITS;
    Some((value.filter(|_| is_amount)?, cents.len() == 2, rest))
}

fn is_currency_sign(c: char) -> bool {
    matches!(c, '$' | '£' | '¥' | '฿' | '\u{20a0}'..='\u{20c0}' | '＄' | '￥' | '￦')
}

fn is_one_of(list: &str, word: &str) -> bool {
    list.split('|').any(|known| known == word)
}
