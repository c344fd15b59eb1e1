//! `items.parquet` is `items.ndjson` as `stac_geoparquet.arrow.parse_stac_ndjson_to_parquet`
//! writes it.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Item, Stac};
use crate::error::Result;
use crate::storage::tests::mock::{Mock, Reply};

fn items(stac: &Stac, extra: &[String]) -> Result<Vec<Item>> {
    stac.items(extra, Path::new("tests/remote"), &Arc::default())
}

fn ids(stac: &Stac) -> String {
    items(stac, &[]).map_or_else(
        |error| error.to_string(),
        |items| items.into_iter().map(|item| item.id).collect(),
    )
}

fn item(id: impl ToString) -> Value {
    let properties = json!({"datetime": "2020-01-01T00:00:00Z"});
    let assets = json!({"data": {"href": "data.tif"}});
    json!({"type": "Feature", "id": id.to_string(), "collection": "c", "bbox": [0, 0, 1, 1], "properties": properties, "assets": assets})
}

fn reply(document: Value) -> Reply {
    Reply::new(200, document.to_string())
}

#[test]
fn assets_of_both_versions_are_read_from_json_and_geoparquet() {
    for source in ["items.ndjson", "items.parquet"] {
        let found = items(&Stac::new(source).assets(["red"]), &["quality".into()]).unwrap();
        assert!(!format!("{found:?}").contains("SECRET"));
        let [a, b] = &found[..] else { panic!("{found:?}") };
        let addresses =
            found.iter().flat_map(|item| &item.assets).map(|asset| asset.address.to_string());
        assert_eq!(
            addresses.collect::<Vec<_>>(),
            [
                "https://example.invalid/a/r.tif",
                "https://example.invalid/items/q.tif",
                "tests/remote/b/4.tif",
                "s3://bucket/b/q.tif"
            ]
        );
        assert_eq!(a.end.as_deref(), Some("2022-12-31T00:00:00Z"));
        assert_eq!(b.start.as_deref(), Some("2023-06-30T23:00:00Z"));
        let facts = [a, b].map(|item| {
            let asset = &item.assets[0];
            let (grid, shape) = asset.location.clone().unwrap();
            let values = (
                format!("{:?}", asset.bands[0].nodata.map(|it| it.to_f64())),
                asset.bands[0].scaling,
            );
            (grid.crs.unwrap().to_string(), grid.affine.0, shape, values)
        });
        let values = ("Some(NaN)".into(), Some([2.0, 0.0]));
        assert_eq!(
            facts[0],
            ("EPSG:32632".into(), [20.0, 0.0, 0.0, 0.0, -20.0, 80.0], [1, 4, 8], values)
        );
        let values = ("Some(0.0)".into(), Some([0.0001, -0.1]));
        assert_eq!(
            facts[1],
            ("EPSG:32601".into(), [10.0, 0.0, 500.0, 0.0, -10.0, 900.0], [1, 20, 30], values)
        );
        assert!(b.assets[1].location.is_none());
    }
}

#[test]
fn filters_keep_the_right_items_and_mistakes_are_explained() {
    for source in ["items.ndjson", "items.parquet"] {
        let all = || Stac::new(source).assets(["red"]);
        for (stac, expected) in [
            (all().condition("eo:cloud_cover<20"), "b"),
            (all().condition("eo:cloud_cover <= 40").condition("platform != one"), "a"),
            (all().condition("platform = 'two b'"), "a"),
            (all().condition("datetime = 2023-06"), "b"),
            (all().datetime("2022-03"), "a"),
            (all().datetime("2022-12-30/2023-06-30"), "ab"),
            (all().datetime("2022-12-31/2023-06-30"), "b"),
            (all().datetime("2023/.."), "b"),
            (all().bbox([-179.5, 0.0, -170.0, 20.0]), "b"),
            (all().bbox([0.0, 0.0, 10.0, 50.0]), "a"),
            (all().max_items(1), "b"),
        ] {
            assert_eq!(ids(&stac), expected, "{stac:?}");
        }
        for (stac, expected) in [
            (all().condition("eo:cloudcover < 20"), "did you mean `eo:cloud_cover`?"),
            (all().condition("a < 1 and b > 2"), "is not one comparison"),
            (all().collections(["other"]), "none of its 2 items"),
            (all().datetime("2024/2023"), "is not a span of time"),
            (
                all().assets(["nir"]),
                "item `b`: has no asset `nir`; choose from those it has (B4, B4-jp2,",
            ),
            (all().assets([""; 0]), "name the `assets`"),
        ] {
            assert!(ids(&stac).contains(expected), "{}", ids(&stac));
        }
    }
}

#[test]
fn a_static_catalogue_with_loops_is_read_once() {
    let folder = tempfile::tempdir().unwrap();
    let catalogue = |links: &[[&str; 2]]| {
        let links = links.iter().map(|[rel, href]| json!({"rel": rel, "href": href}));
        json!({"type": "Catalog", "links": links.collect::<Vec<_>>()})
    };
    std::fs::create_dir(folder.path().join("a b")).unwrap();
    for (name, document) in [
        ("top.json", catalogue(&[["child", "./a b/c.json"], ["item", "2.json"]])),
        (
            "a b/c.json",
            catalogue(&[["child", "../top.json"], ["item", "1.json"], ["item", "../2.json"]]),
        ),
        ("a b/1.json", item(1)),
        ("2.json", item(2)),
    ] {
        std::fs::write(folder.path().join(name), document.to_string()).unwrap();
    }
    let mock = Mock::files(folder.path());
    assert_eq!(ids(&Stac::new(folder.path().join("top.json").to_string_lossy())), "12");
    assert_eq!(ids(&Stac::new(mock.url("top.json?token=1"))), "12");
    let queries: Vec<_> = mock.take_log().into_iter().map(|request| request.query).collect();
    assert_eq!(queries, ["token=1"; 4]);
}

#[test]
fn an_api_is_searched_and_paged_by_get_and_by_post() {
    for method in ["GET", "POST"] {
        let mock = Mock::new(move |request| {
            let next = match method {
                "GET" => json!({"rel": "next", "href": "?page=2"}),
                _ => {
                    json!({"rel": "next", "href": "search", "method": method, "body": {"page": 2}, "merge": true})
                }
            };
            reply(match request.path.as_str() {
                "api" => {
                    json!({"type": "Catalog", "links": [{"rel": "search", "href": "/api/search", "method": method}]})
                }
                _ if (request.query.clone() + &request.body).contains("page") => {
                    json!({"features": [item(1)]})
                }
                _ => json!({"features": [item(3), item(2)], "links": [next]}),
            })
        });
        let stac = Stac::new(mock.url("api"))
            .collections(["c", "d"])
            .bbox([0.0, 0.0, 1.5, 2.0])
            .datetime("2020/..");
        assert_eq!(ids(&stac), "123");
        let log = mock.take_log();
        assert!(
            log[1..].iter().all(|request| request.method == method && request.path == "api/search")
        );
        if method == "GET" {
            assert_eq!(
                log[1].query,
                "collections=c,d&bbox=0.0,0.0,1.5,2.0&datetime=2020-01-01T00:00:00Z/..&limit=100"
            );
        } else {
            let body: Value = serde_json::from_str(&log[2].body).unwrap();
            assert_eq!((&body["collections"], &body["page"]), (&json!(["c", "d"]), &json!(2)));
        }
        assert_eq!((ids(&stac.max_items(2)), mock.take_log().len()), ("23".into(), 2));
    }
}

#[test]
fn endless_and_broken_sources_end_in_an_error() {
    let mock = Mock::new(|request| {
        let more = format!("?{}1", request.query);
        match request.path.as_str() {
            "pages" => {
                reply(json!({"features": [item(1)], "links": [{"rel": "next", "href": more}]}))
            }
            "deep" => reply(json!({"links": [{"rel": "child", "href": more}]})),
            "local" => reply(json!({"links": [{"rel": "child", "href": "file:///none.json"}]})),
            "parquet" => Reply::new(200, "PAR1 and nothing else"),
            _ => Reply::new(200, "<html>"),
        }
    });
    for (path, expected) in [
        ("pages", "without new items"),
        ("deep", "over 32 deep"),
        ("local", "links to the local file"),
        ("parquet", "cannot be read as stac-geoparquet"),
        ("page", "is not STAC JSON"),
    ] {
        let message = ids(&Stac::new(mock.url(path)));
        assert!(message.starts_with(&mock.url(path)) && message.contains(expected), "{message}");
    }
}

#[test]
fn items_outside_collections_may_share_an_id_and_an_empty_file_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let mut loose = item("a");
    loose["collection"] = Value::Null;
    loose["assets"]["data"]["eo:bands"] = json!([{"common_name": "red"}]);
    for year in ["2022", "2023"] {
        std::fs::create_dir(folder.path().join(year)).unwrap();
        std::fs::write(folder.path().join(year).join("a.json"), loose.to_string()).unwrap();
    }
    let stac = Stac::new(format!("{}/*/a.json", folder.path().display()));
    for assets in [&["data"][..], &["red"], &[]] {
        assert_eq!(ids(&stac.clone().assets(assets.iter().copied())), "aa", "{assets:?}");
    }
    std::fs::write(folder.path().join("2023/a.json"), "\n").unwrap();
    assert!(ids(&stac).contains("2023/a.json: is empty"), "{}", ids(&stac));
}
