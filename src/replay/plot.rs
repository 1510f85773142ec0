//! Line plots as inline SVG. The page's style sheet gives them their colours.

use maud::{Markup, html};

const WIDTH: f64 = 440.0;
const HEIGHT: f64 = 250.0;
/// The corners of the area inside the axes.
const LEFT: f64 = 46.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 24.0;
const BOTTOM: f64 = HEIGHT - 40.0;
const TICKS: f64 = 5.0;
/// A longer line is a curve, and gets no dots.
const MOST_DOTS: usize = 45;

pub(super) struct Plot {
    pub title: String,
    pub note: &'static str,
    pub x: &'static str,
    pub y: &'static str,
    /// Ratings have no natural zero. Every other axis starts from it.
    pub x_from_zero: bool,
    pub lines: Vec<Line>,
}

pub(super) struct Line {
    /// Classes of the style sheet.
    pub style: String,
    /// The line breaks where a point is missing.
    pub points: Vec<Option<Point>>,
}

pub(super) struct Point {
    pub x: f64,
    pub y: f64,
    /// Written beside it.
    pub label: Option<&'static str>,
}

/// An axis from one multiple of `step` to another.
struct Axis {
    first: i64,
    last: i64,
    step: f64,
}

/// The nearest of 1, 2 and 5 times a power of ten.
pub(super) fn round_step(rough: f64) -> f64 {
    let rough = if rough > 1e-6 { rough } else { 1.0 };
    let power = 10f64.powf(rough.log10().floor());
    let choices = [(1.5, 1.0), (3.2, 2.0), (7.1, 5.0)];
    power * choices.iter().find(|(below, _)| rough / power < *below).map_or(10.0, |choice| choice.1)
}

impl Point {
    pub fn at(x: impl Into<f64>, y: impl Into<f64>) -> Self {
        Self { x: x.into(), y: y.into(), label: None }
    }
}

impl Axis {
    /// There must be a value.
    fn over(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(a, b), v| (a.min(v), b.max(v)));
        let step = round_step((high - low) / TICKS);
        let first = (low / step).floor() as i64;
        Self { first, last: ((high / step - 1e-4).ceil() as i64).max(first + 1), step }
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        let part = (value / self.step - self.first as f64) / (self.last - self.first) as f64;
        ((from + part * (to - from)) * 10.0).round() / 10.0
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        (self.first..=self.last).map(|tick| tick as f64 * self.step)
    }
}

impl Plot {
    pub fn figure(&self) -> Markup {
        let points = || self.lines.iter().flat_map(|line| line.points.iter().flatten());
        html! {
            figure {
                figcaption { h3 { (self.title) } p { (self.note) } }
                @if points().next().is_some() {
                    @let x = Axis::over(points().map(|p| p.x).chain(self.x_from_zero.then_some(0.0)));
                    (self.svg(&x, &Axis::over(points().map(|p| p.y).chain([0.0]))))
                } @else {
                    p.empty { "Too few matches to plot." }
                }
            }
        }
    }

    fn svg(&self, across: &Axis, up: &Axis) -> Markup {
        let (x, y) = (|v| across.place(v, LEFT, RIGHT), |v| up.place(v, BOTTOM, TOP));
        let path = |run: &[Option<Point>]| -> String {
            run.iter().flatten().map(|p| format!("{},{} ", x(p.x), y(p.y))).collect()
        };
        html! {
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(self.title) {
                @for tick in up.ticks() {
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(y(tick)) y2=(y(tick)) {}
                    text x=(LEFT - 6.0) y=(y(tick) + 4.0) text-anchor="end" { (tick as f32) }
                }
                @for tick in across.ticks() {
                    text x=(x(tick)) y=(BOTTOM + 16.0) text-anchor="middle" { (tick as f32) }
                }
                text x="0" y="10" { (self.y) }
                text x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 5.0) text-anchor="middle" { (self.x) }
                @for line in &self.lines {
                    g class=(line.style) {
                        @for run in line.points.split(Option::is_none) {
                            polyline points=(path(run)) {}
                        }
                        @for point in line.points.iter().flatten().filter(|_| line.points.len() <= MOST_DOTS) {
                            circle cx=(x(point.x)) cy=(y(point.y)) r="2.2" {
                                title { (format!("{:.1} {}: {:.1} {}", point.x, self.x, point.y, self.y)) }
                            }
                            @if let Some(label) = &point.label {
                                text x=(x(point.x) + 6.0) y=(y(point.y) - 6.0) { (label) }
                            }
                        }
                    }
                }
            }
        }
    }
}
