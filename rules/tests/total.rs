mod common;

use fillgate_rules::fill::{TextRun, Totals};
use proptest::prelude::*;

const LETTER: f64 = 8.0;
const LINE: f64 = 20.0;

/// Lays text out. `|` is a gap between cells, and `^` starts a run that is small and raised.
fn totals(page: &str) -> Totals {
    let mut runs = Vec::new();
    for (row, line) in page.lines().enumerate() {
        let (mut left, top) = (0.0, row as f64 * LINE);
        for cell in line.split('|') {
            for (index, text) in cell.split('^').enumerate() {
                let width = text.chars().count() as f64 * LETTER;
                let height = if index == 0 { LINE } else { LINE * 0.6 };
                runs.push(TextRun { text, left, top, width, height });
                left += width;
            }
            left += 100.0;
        }
    }
    let mut totals = Totals::default();
    totals.read(&runs);
    totals
}

#[test]
fn a_plain_total_is_given_as_the_page_spells_it() {
    for (page, total) in [
        ("Subtotal|$40.00\nTax|$2.00\nTotal|$42.00", "$42.00"),
        ("ORDER TOTAL: $1,234.50", "$1,234.50"),
        ("Total (3 items)|£9", "£9"),
        ("Total incl. VAT|€12.50", "€12.50"),
        ("Total (USD)|42.00", "USD 42.00"),
        ("Total|USD $42.00\nPay $42", "USD $42.00"),
        ("Total\nCA$18.20", "CA$18.20"),
        ("Gesamtsumme|1.234,50 €", "1.234,50 €"),
        ("Total à payer :|1\u{202f}234,50\u{a0}€", "1 234,50 €"),
        ("Total|CHF 1'200.50", "CHF 1'200.50"),
        ("Total|₹1,23,456.00", "₹1,23,456.00"),
        ("Итого|990 ₽", "990 ₽"),
        ("合計（税込）|1,980円", "1,980円"),
        ("Att betala|249 kr", "249 kr"),
        ("Total|$12^99", "$12.99"),
        ("Card number|Total|$5.00", "$5.00"),
        ("Item|Qty|Total\nSocks|2|$10.00\nTotal|$14.00", "$14.00"),
        ("Total savings|$3.00\nTotal tax|$1.00\nTotal VAT 2.00\nAmount due|$8.00", "$8.00"),
        ("Total|$100.00\nPay $25.00 a month with Later", "$100.00"),
        ("Pay now · $7.50", "$7.50"),
    ] {
        assert_eq!(totals(page).plain(), Some(total), "{page}");
    }
}

#[test]
fn a_page_that_leaves_doubt_has_none() {
    for page in [
        "",
        "Socks|$10.00",
        "Subtotal|$40.00",
        "Totally free|$0.00",
        "Total|3",
        "Total|calculating",
        "Total|$20.00 $15.00",
        "Total|-$5.00",
        "Total|10.00%",
        "Total|$5k",
        "Total|$40.00\nAmount due|$30.00",
        "Total|$40.00\nPay €40.00",
        "Total\nSocks|$10.00",
        "Item|Total\n$10.00",
        "Total|$4539148803436467",
        "Total|$4539 148 803 436 467",
    ] {
        assert_eq!(totals(page).plain(), None, "{page}");
    }
}

#[test]
fn only_another_sum_or_currency_is_a_change() {
    let first = totals("Total|$1,042.50");
    for same in ["Total|$1042.5", "Shipping|$3\nTotal:|$ 1,042.50\nPay $1,042.50"] {
        assert_eq!(totals(same), first, "{same}");
    }
    for other in ["", "Total|$1,042.51", "Total|€1,042.50", "Total|$1,042.50\nPay $2,000.00"] {
        assert_ne!(totals(other), first, "{other}");
    }
    assert_ne!(totals("Total|$1\nPay $2"), totals("Total|$1\nPay $3"));
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn any_text_gives_a_short_amount_or_none(
        page in "(Total|Pay|合計|İ|incl|VAT|USD|[$€円(), .:|^\n-]|[0-9]{1,4}|\\PC){0,24}",
    ) {
        if let Some(total) = totals(&page).plain() {
            let digits = total.chars().filter(char::is_ascii_digit).count();
            prop_assert!((1..12).contains(&digits), "{total}");
        }
    }

    #[test]
    fn two_sums_are_equal_just_if_their_cents_are(one in 0..300_000u32, step in 0..3u32) {
        let other = one + step;
        let english = format!("Total|€{}.{:02}", one / 100, one % 100);
        let german = format!("Gesamt|{},{:02} €", other / 100, other % 100);
        prop_assert_eq!(totals(&english) == totals(&german), step == 0);
    }
}
