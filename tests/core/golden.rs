//! Orders that every release must keep. A failure here means that users' runs would change.

use quadrat::{
    Align, GridSampler, ListSampler, LoaderOptions, Meta, Order, RandomSampler, Result, Sampler,
    Splitter,
};

use crate::support::*;

/// The first samples of epoch 0, and later ones of epoch 3.
fn picks(sampler: Result<Sampler>, spell: impl Fn(&Meta) -> String) -> String {
    let loader = LoaderOptions::new().flips(true).turns(true).build(&sampler.unwrap()).unwrap();
    let samples = [(0, 0), (0, 1), (0, 2), (0, 16), (3, 0), (3, 17), (3, 1100), (3, 1999)];
    samples.map(|(epoch, index)| spell(&loader.get(epoch, index).unwrap().meta[0])).join(" ")
}

/// The tile, and the row and column in it.
fn place(meta: &Meta) -> String {
    let tile = meta.source.rsplit_once("tile_").unwrap().1.replace('_', "");
    format!("{}:{},{}", &tile[..2], meta.origin[1], meta.origin[2])
}

fn random() -> RandomSampler {
    RandomSampler::new(32).count(2000).seed(7)
}

#[test]
fn random_order() {
    assert_eq!(
        picks(random().build(&sample_data()), place),
        "01:431,17 10:278,211 11:383,104 01:58,31 01:447,144 00:170,338 00:169,82 11:114,413"
    );
}

#[test]
fn aligned_order() {
    assert_eq!(
        picks(random().align(Align::Block).build(&sample_data()), place),
        "01:435,16 10:292,197 11:390,97 01:55,29 01:450,135 00:159,348 00:158,77 11:107,418"
    );
}

#[test]
fn pooled_order() {
    assert_eq!(
        picks(random().order(Order::Pooled).build(&sample_data()), place),
        "11:295,471 00:364,395 10:469,447 11:345,465 10:422,345 00:392,85 11:263,340 00:151,313"
    );
}

#[test]
fn balanced_order() {
    assert_eq!(
        picks(random().balance("mask").jitter(4).build(&sample_data()), place),
        "00:378,87 01:363,105 11:363,269 10:158,374 10:67,290 10:119,167 00:168,107 00:456,352"
    );
}

#[test]
fn shuffled_grid() {
    let grid = GridSampler::new(32).stride(20).shuffle(true).seed(7);
    assert_eq!(
        picks(grid.build(&sample_data()), place),
        "10:208,420 10:328,360 00:420,220 10:88,220 10:68,200 01:460,268 00:160,180 01:160,128"
    );
}

#[test]
fn shuffled_list() {
    let place =
        |at: i32| [500_020.0 + f64::from(at % 50 * 9), 5_399_980.0 - f64::from(at / 50 * 9)];
    let points = Vec::from_iter((0..2000).map(place).map(|[x, y]| [x, y, x, y]));
    let list = ListSampler::of_bounds(points).size(8).shuffle(true).seed(7);
    assert_eq!(
        picks(list.build(&sample_data()), self::place),
        "00:349,79 00:250,439 00:205,304 00:286,385 00:277,367 00:232,124 00:88,169 00:88,376"
    );
}

#[test]
fn order_in_a_part() {
    let splitter = Splitter::cells(shares("70,15,15")).size(32).buffer(length("10m")).seed(7);
    let part = splitter.split(&sample_data()).unwrap().part("val").unwrap();
    assert_eq!(
        picks(random().build(&part), place),
        "11:230,8 11:203,68 11:447,243 11:247,60 11:370,378 10:130,116 00:23,426 11:346,350"
    );
}

#[test]
fn flips_and_turns() {
    let spell = |meta: &Meta| {
        let ([_, y, x], swapped) = (meta.orientation.flipped, meta.orientation.transposed);
        [(y, "y"), (x, "x"), (swapped, "t")]
            .map(|(is_done, mark)| if is_done { mark } else { "-" })
            .concat()
    };
    assert_eq!(picks(random().build(&sample_data()), spell), "-xt y-- --- yx- -x- --- y-- --t");
}

#[test]
fn sample_seeds() {
    let seeds = picks(random().build(&sample_data()), |meta| format!("{:x}", meta.seed));
    assert_eq!(
        seeds,
        "223fbfbdec0acd84 24291368157fd981 41bc3716f221a97d 4609d05341af7907 332bde4f85319bbc 5c4943f5cb07f288 2d128b4161ddaee7 7af89de0516a79b5"
    );
}

/// The third letter of each cell's part, row by row: trAin, vaL and teSt.
fn assigned(splitter: Splitter) -> String {
    let cells = cells(&splitter.cells_across(6).seed(7).split(&sample_data()).unwrap());
    let row = |row| String::from_iter((0..6).map(|column| &cells[&[column, row]][2..3]));
    Vec::from_iter((0..6).map(row)).join(" ")
}

#[test]
fn assignment_of_cells() {
    assert_eq!(
        assigned(Splitter::cells(shares("70,15,15"))),
        "aaaasa laaala llasaa asaasa aaslaa aaaaaa"
    );
}

#[test]
fn balanced_assignment_of_cells() {
    assert_eq!(
        assigned(Splitter::cells(shares("70,15,15")).balance("mask")),
        "aasasa lalala aaasaa aaaaaa lalaaa alassa"
    );
}
