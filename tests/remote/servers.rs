//! Real servers on loopback, from `scripts/test-servers.sh`. Each stops when it is dropped.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::json;

pub const KEY_ID: &str = "DUMMYKEYID";
pub const SECRET_KEY: &str = "DUMMYSECRETKEY";

pub struct Server {
    process: Child,
    port: u16,
    home: tempfile::TempDir,
    /// What it leaves outside its home when it is killed.
    sockets: Vec<String>,
}

fn program(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-servers/bin").join(name);
    assert!(path.exists(), "{name} is missing; run scripts/test-servers.sh");
    path
}

/// Ports below those that the system gives out, which another test could take meanwhile.
fn free_ports<const N: usize>() -> [u16; N] {
    use std::sync::atomic::AtomicU16;
    use std::sync::atomic::Ordering::SeqCst;
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 200) as u16 * 100;
    let candidates = std::iter::repeat_with(|| first + NEXT.fetch_add(1, SeqCst));
    let mut free = candidates.filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    std::array::from_fn(|_| free.next().unwrap())
}

/// The status of a plain request.
fn ask(port: u16, method: &str, path: &str, body: &[u8]) -> Option<u16> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.set_read_timeout(Some(Duration::from_secs(20))).ok()?;
    let path: String = path
        .bytes()
        .map(|byte| match byte {
            b'/' => "/".into(),
            _ => format!("%{byte:02X}"),
        })
        .collect();
    let head = format!("{method} /{path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.write_all(&[head.as_bytes(), body].concat()).ok()?;
    let mut answer = String::new();
    BufReader::new(stream).read_line(&mut answer).ok()?;
    answer.split(' ').nth(1)?.parse().ok()
}

impl Server {
    fn start(command: &mut Command, port: u16, home: tempfile::TempDir) -> Self {
        let log = fs::File::create(home.path().join("log")).unwrap();
        command.current_dir(home.path()).env_clear().stdout(log.try_clone().unwrap()).stderr(log);
        let mut server =
            Self { process: command.spawn().unwrap(), port, home, sockets: Vec::new() };
        server.until(|| ask(port, "GET", "", &[]).is_some());
        server
    }

    fn until(&mut self, is_done: impl Fn() -> bool) {
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(60) {
            if is_done() {
                return;
            }
            if self.process.try_wait().unwrap().is_some() {
                break;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("the server failed:\n{}", fs::read_to_string(self.home.path().join("log")).unwrap());
    }

    pub fn nginx(folder: &Path) -> Self {
        let (program, [port], home) =
            (program("nginx"), free_ports(), tempfile::tempdir().unwrap());
        let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let scratch = scratch.map(|kind| format!("{kind}_temp_path {kind};")).join(" ");
        let config = format!(
            "daemon off; master_process off; pid pid; error_log stderr; events {{}}
             http {{ access_log off; {scratch} server {{ listen 127.0.0.1:{port}; root {folder:?}; }} }}"
        );
        fs::write(home.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new(program);
        command.args(["-c", "nginx.conf", "-p"]).arg(home.path());
        Self::start(&mut command, port, home)
    }

    /// SeaweedFS with each file under its `bucket/key`. Only the bucket `open` needs no keys.
    pub fn s3(files: &[(String, PathBuf)]) -> Self {
        let (program, home) = (program("weed"), tempfile::tempdir().unwrap());
        let keys = json!([{"accessKey": KEY_ID, "secretKey": SECRET_KEY}]);
        let identities = json!({"identities": [
            {"name": "anonymous", "actions": ["Read:open", "List:open"]},
            {"name": "tester", "credentials": keys, "actions": ["Read", "List", "Write"]},
        ]});
        fs::write(home.path().join("s3.json"), identities.to_string()).unwrap();
        let mut command = Command::new(program);
        command.args(["server", "-ip=127.0.0.1", "-dir=.", "-master.telemetry=false"]);
        // Files kept in its index need not wait for the volume server, which only uploads use.
        command.args(["-filer.maxMB=16", "-filer.saveToFilerLimit=16000000"]);
        command.args(["-volume.max=32", "-master.volumeSizeLimitMB=32", "-volume.minFreeSpace=0"]);
        command.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.peers=none"]);
        command.args(["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]);
        let mut sockets = Vec::new();
        let [_, _, filer, s3] = ["master", "volume", "filer", "s3"].map(|part| {
            let [port, grpc] = free_ports();
            command.args([format!("-{part}.port={port}"), format!("-{part}.port.grpc={grpc}")]);
            sockets.push(format!("/tmp/seaweedfs-{part}-grpc-{grpc}.sock"));
            port
        });
        let mut server = Self::start(&mut command, s3, home);
        server.sockets = sockets;
        for (key, path) in files {
            let (key, bytes) = (format!("buckets/{key}"), fs::read(path).unwrap());
            server.until(|| ask(filer, "PUT", &key, &bytes) == Some(201));
        }
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        self.sockets.iter().for_each(|socket| drop(fs::remove_file(socket)));
    }
}
