//! A part's figures: a column for each case, and how the last compares with the one before.

use std::time::Duration;

#[derive(Default)]
struct Row {
    name: String,
    cells: Vec<(f64, String)>,
    misses: Vec<String>,
}

pub struct Table {
    title: String,
    cases: Vec<String>,
    rows: Vec<Row>,
    most_growth: Option<f64>,
}

/// "About ten times", with room for noise.
const ABOUT_TEN: f64 = 13.0;

impl Table {
    pub fn new(title: &str) -> Self {
        Self {
            title: title.to_owned(),
            cases: Vec::new(),
            rows: Vec::new(),
            most_growth: None,
        }
    }

    /// Its last case is ten times the size of the one before, and may take about ten times as long.
    pub fn tenfold(title: &str) -> Self {
        Self {
            most_growth: Some(ABOUT_TEN),
            ..Self::new(title)
        }
    }

    /// Begins a column.
    pub fn case(&mut self, name: impl ToString) {
        self.cases.push(name.to_string());
    }

    fn put(&mut self, name: &str, value: f64, text: String) -> &mut Row {
        let known = self.rows.iter().position(|it| it.name == name);
        let place = known.unwrap_or_else(|| {
            let name = name.to_owned();
            self.rows.push(Row {
                name,
                ..Row::default()
            });
            self.rows.len() - 1
        });
        let row = &mut self.rows[place];
        row.cells.push((value, text));
        row
    }

    pub fn time(&mut self, name: &str, took: Duration) {
        self.time_under(name, took, Duration::MAX);
    }

    pub fn time_under(&mut self, name: &str, took: Duration, target: Duration) {
        let row = self.put(name, took.as_secs_f64(), format!("{took:.1?}"));
        row.misses
            .extend((took >= target).then(|| format!("{took:.1?} is not under {target:?}")));
    }

    /// The time for one of `count`.
    pub fn each(&mut self, name: &str, took: Duration, count: usize) {
        self.time(&format!("{name}, each"), took / count as u32);
    }

    pub fn share(&mut self, name: &str, share: f64) {
        self.put(name, share, format!("{:.0}%", share * 100.0));
    }

    pub fn idle_cpu(&mut self, share: Option<f64>) {
        let text = share.map_or("unknown".to_owned(), |it| format!("{:.2}%", it * 100.0));
        let miss = (share >= Some(0.01)).then(|| format!("{text} is not under 1%"));
        let row = self.put("Idle, of one core", share.unwrap_or(f64::NAN), text);
        row.misses.extend(miss);
    }

    /// Gives the number of targets missed.
    pub fn print(mut self) -> usize {
        let cases: String = self.cases.iter().map(|it| format!("{it:>12}")).collect();
        println!("\n{:<52}{cases}", self.title);
        for row in &mut self.rows {
            // A row may leave out the first cases.
            let width = 50 + 12 * self.cases.len().saturating_sub(row.cells.len());
            let mut line = format!("  {:<width$}", row.name);
            line.extend(row.cells.iter().map(|it| format!("{:>12}", it.1)));
            if let [.., (smaller, _), (larger, _)] = row.cells[..] {
                let growth = larger / smaller;
                line += &format!("{growth:>9.1} ×");
                let is_steep = self.most_growth.is_some_and(|most| growth > most);
                row.misses
                    .extend(is_steep.then(|| "more than about ten times".to_owned()));
            }
            line.extend(row.misses.iter().map(|it| format!("  MISSED: {it}")));
            println!("{line}");
        }
        self.rows.iter().map(|it| it.misses.len()).sum()
    }
}
