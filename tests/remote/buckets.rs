//! Buckets: listings, keys and who is contacted.

use quadrat::{Config, Layer, Remote};
use serde_json::json;

use crate::child::digest_with;
use crate::data::{Data, digest, files_in, image, write_scene};
use crate::mock::{Mock, Reply, Request};
use crate::servers::{KEY_ID, SECRET_KEY, Server};

const KEYS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", KEY_ID), ("AWS_SECRET_ACCESS_KEY", SECRET_KEY)];

#[test]
#[ignore = "needs SeaweedFS"]
fn an_s3_server_gives_the_same_samples_as_the_disk() {
    let data = Data::new();
    for (left, name) in ["a/1.tif", "a/2 é+%&=[x].tif", "b/deep/3.tif"].into_iter().enumerate() {
        write_scene(&data.file(&format!("tiles/{name}")), 128, 128 * left);
    }
    data.translate("-of HFA", "gdal.img");
    data.translate("-of Zarr -co COMPRESS=ZLIB -srcwin 0 0 512 512", "store.zarr");
    let key =
        |path: &std::path::Path| path.strip_prefix(data.folder()).unwrap().display().to_string();
    let files = files_in(data.folder()).into_iter().flat_map(|path| {
        ["open", "closed"].map(|bucket| (format!("{bucket}/{}", key(&path)), path.clone()))
    });
    let mut files: Vec<_> = files.collect();
    // More than one page of a listing, with the raster on the last.
    std::fs::write(data.file("empty"), "").unwrap();
    files.extend((0..1010).map(|number| (format!("open/paged/{number}.txt"), data.file("empty"))));
    files.push(("open/paged/last.tif".into(), data.file("scene.tif")));
    let server = Server::s3(&files);
    let remote = Remote::new().endpoint(server.url(""));
    let read = |url: &str, variables| digest_with(&image(url, remote.clone()), variables);

    let mut paths = vec![
        "scene.tif",
        "gdal.img",
        "tiles",
        "tiles/",
        "tiles/*/*.tif",
        "t*/**/[13].tif",
        "tiles/a/2 é+%&=[x].tif",
    ];
    paths.extend(cfg!(feature = "zarr").then_some("*.zarr/store"));
    for path in paths {
        let expected = Ok(data.local(path));
        assert_eq!(read(&format!("s3://open/{path}"), &[]), expected, "{path}");
        assert_eq!(read(&format!("s3://closed/{path}"), &KEYS), expected, "{path}");
    }
    let expected = Ok(data.local("scene.tif"));
    for url in ["s3://open/paged", "gs://open/scene.tif", "gs://open/sc*.tif"] {
        assert_eq!(read(url, &[]), expected, "{url}");
    }

    let profile = format!(
        "[other]\naws_access_key_id=x\n[mine]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET_KEY}"
    );
    std::fs::write(data.file("credentials"), profile).unwrap();
    let file = data.file("credentials").display().to_string();
    let config = image("s3://closed/scene.tif", remote.clone().profile("mine"));
    assert_eq!(digest_with(&config, &[("AWS_SHARED_CREDENTIALS_FILE", &file)]), expected);

    let wrong_keys = [KEYS[0], ("AWS_SECRET_ACCESS_KEY", "DUMMYWRONG")];
    for (url, variables, cause) in [
        (
            "s3://closed/scene.tif",
            &[][..],
            "403 Forbidden (AccessDenied); check the URL and the keys",
        ),
        ("s3://closed/tiles", &[], "403 Forbidden (AccessDenied); check the URL and the keys"),
        ("s3://closed/scene.tif", &wrong_keys, "(SignatureDoesNotMatch)"),
        ("s3://open/none.tif", &[], "no such file"),
        ("s3://open/none", &[], "holds no files"),
        ("s3://open/*.png", &[], "matches no file"),
        ("s3://open/scene.tif", &[("AWS_PROFILE", "none")], "profile `none` is missing"),
    ] {
        let message = read(url, variables).unwrap_err();
        assert!(
            message.contains(url) && message.contains(cause) && !message.contains("DUMMY"),
            "{message}"
        );
    }
}

/// A store whose bucket `b` is the folder.
fn store(data: &Data, refuse: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Mock {
    let folder = data.folder().to_owned();
    Mock::new(move |request| {
        let path = request.path.trim_start_matches("b/").into();
        refuse(request)
            .unwrap_or_else(|| Reply::file(&folder, &Request { path, ..request.clone() }, None))
    })
}

fn signature(request: &Request) -> &str {
    request.headers.get("authorization").map_or("", String::as_str)
}

#[test]
fn the_metadata_service_is_asked_only_by_option() {
    let data = Data::new();
    let keys = json!({"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET_KEY, "Token": "t", "Expiration": "2100-01-01T00:00:00Z"});
    let metadata = Mock::new(move |request| match request.path.ends_with("/role") {
        true => Reply::new(200, keys.to_string()),
        false => Reply::new(200, "role"),
    });
    let store = store(&data, |_| None);
    data.translate("-of VRT", "bucket.vrt");
    let vrt = std::fs::read_to_string(data.file("bucket.vrt")).unwrap();
    std::fs::write(
        data.file("bucket.vrt"),
        vrt.replace("\"1\">scene.tif", "\"0\">/vsis3/b/scene.tif"),
    )
    .unwrap();
    let (service, host) = (metadata.url(""), store.url(""));
    let variables = [
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", service.as_str()),
        // The same for GDAL, which is told to ask even on a machine that is not Amazon's.
        ("CPL_AWS_EC2_API_ROOT_URL", service.trim_end_matches('/')),
        ("CPL_AWS_AUTODETECT_EC2", "NO"),
        ("AWS_S3_ENDPOINT", host.trim_start_matches("http://").trim_end_matches('/')),
        ("AWS_HTTPS", "NO"),
        ("AWS_VIRTUAL_HOSTING", "FALSE"),
    ];
    let (expected, local_vrt) =
        (Ok(data.local("scene.tif")), data.file("bucket.vrt").display().to_string());
    for (path, is_allowed) in [
        ("s3://b/scene.tif", false),
        ("s3://b/bucket.vrt", false),
        (&local_vrt, false),
        ("s3://b/scene.tif", true),
        ("s3://b/bucket.vrt", true),
    ] {
        let remote = Remote::new().endpoint(&host).instance_credentials(is_allowed);
        assert_eq!(digest_with(&image(path, remote), &variables), expected, "{path}");
        assert_eq!(metadata.take_log().is_empty(), !is_allowed, "{path}");
        assert!(
            store
                .take_log()
                .iter()
                .all(|request| signature(request).contains(KEY_ID) == is_allowed)
        );
    }
}

#[test]
fn the_region_is_found_and_the_requester_pays() {
    let data = Data::new();
    let store = store(&data, |request| {
        if !signature(request).contains("/eu-north-1/s3/") {
            return Some(Reply::new(301, "").header("x-amz-bucket-region", "eu-north-1"));
        }
        if !signature(request).contains("x-amz-request-payer") {
            return Some(Reply::new(
                403,
                format!("<Code>AccessDenied</Code>{}", signature(request)),
            ));
        }
        let listing = "<ListBucketResult><Contents><Key>scene.tif</Key><Size>1</Size>\
            <LastModified>2020-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>";
        request.query.contains("list-type").then(|| Reply::new(200, listing))
    });
    let remote = Remote::new().endpoint(store.url(""));
    for url in ["s3://b/scene.tif", "s3://b/*.tif"] {
        let paying = image(url, remote.clone().requester_pays(true));
        assert_eq!(digest_with(&paying, &KEYS), Ok(data.local("scene.tif")), "{url}");
        let message = digest_with(&image(url, remote.clone()), &KEYS).unwrap_err();
        assert!(message.contains("requester_pays") && !message.contains(KEY_ID), "{message}");
    }
}

#[test]
fn settings_show_no_signature() {
    let mock = Mock::new(|_| Reply::new(404, ""));
    let url = mock.url(&format!("scene.tif?sig={}", crate::data::TOKEN));
    let layer = Layer::image([&url]).stac(quadrat::Stac::new(&url));
    let config = Config::new().layer("image", layer).remote(Remote::new().endpoint(&url));
    let shown = format!("{config:?} {}", digest(&config).unwrap_err());
    assert!(shown.contains("scene.tif") && !shown.contains(crate::data::TOKEN), "{shown}");
}
