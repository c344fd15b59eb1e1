//! A web server on loopback that keeps a log, and misbehaves on request.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    /// Without the leading slash, and decoded.
    pub path: String,
    pub query: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// The length of the body that answered it.
    pub served: usize,
}

impl Request {
    pub fn range(&self) -> Option<Range<usize>> {
        let (first, last) = self.headers.get("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some(first.parse().ok()?..last.parse::<usize>().ok()? + 1)
    }
}

pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Status(u16),
    /// Closes the connection before any answer.
    HangUp,
    HalfBody,
    /// Says nothing until the client leaves.
    Stall,
    StallInBody,
    WholeFile,
    OtherEtag,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), fault: None }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// What an object store answers, or would but for `fault`.
    pub fn file(folder: &Path, request: &Request, fault: Option<Fault>) -> Self {
        let path = folder.join(&request.path);
        let (Ok(bytes), Ok(file)) = (std::fs::read(&path), path.metadata()) else {
            return Self::new(404, "<Error><Code>NoSuchKey</Code></Error>");
        };
        let (len, mut etag) = (bytes.len(), format!("\"{}-{}\"", file.mtime(), file.mtime_nsec()));
        let mut range = request.range();
        match fault {
            Some(Fault::Status(status)) => return Self::new(status, format!("<p>{request:?}</p>")),
            Some(Fault::WholeFile) => range = None,
            Some(Fault::OtherEtag) => etag = "\"other\"".into(),
            _ => {}
        }
        let reply = match range.map(|range| range.start..range.end.min(len)) {
            None => Self::new(200, bytes),
            Some(range) if range.is_empty() => Self::new(416, ""),
            Some(range) => Self::new(206, &bytes[range.clone()])
                .header("Content-Range", format!("bytes {}-{}/{len}", range.start, range.end - 1)),
        };
        Self { fault, ..reply.header("ETag", etag) }
    }
}

type Handler = dyn Fn(&Request) -> Reply + Send + Sync;

pub struct Mock {
    address: SocketAddr,
    log: Arc<Mutex<Vec<Request>>>,
    is_stopped: Arc<AtomicBool>,
}

impl Mock {
    pub fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mock = Self { address, log: Arc::default(), is_stopped: Arc::default() };
        let (log, is_stopped) = (mock.log.clone(), mock.is_stopped.clone());
        let handler: Arc<Handler> = Arc::new(handler);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(SeqCst)) {
                let (handler, log) = (handler.clone(), log.clone());
                std::thread::spawn(move || converse(&stream, &*handler, &log));
            }
        });
        mock
    }

    pub fn files(folder: &Path) -> Self {
        Self::faulty(folder, |_| None)
    }

    pub fn faulty(
        folder: &Path,
        fault: impl FnMut(&Request) -> Option<Fault> + Send + 'static,
    ) -> Self {
        let (folder, fault) = (folder.to_owned(), Mutex::new(fault));
        Self::new(move |request| {
            let fault = fault.lock().unwrap()(request);
            Reply::file(&folder, request, fault)
        })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }

    /// The requests since the last call.
    pub fn take_log(&self) -> Vec<Request> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    /// Waits until the log has a request of this kind.
    pub fn await_request(&self, fits: impl Fn(&Request) -> bool) {
        for _ in 0..6000 {
            if self.log.lock().unwrap().iter().any(&fits) {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        panic!("the request never came");
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.is_stopped.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn converse(
    mut stream: &TcpStream,
    handler: &Handler,
    log: &Mutex<Vec<Request>>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut incoming = BufReader::new(stream);
    loop {
        let request = read_request(&mut incoming)?;
        let Reply { status, headers, body, fault } = handler(&request);
        log.lock().unwrap().push(Request { served: body.len(), ..request });
        let mut head = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\n", body.len());
        head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let answer = [head.as_bytes(), b"\r\n", &body].concat();
        let sent = match fault {
            Some(Fault::HangUp | Fault::Stall) => 0,
            Some(Fault::HalfBody | Fault::StallInBody) => answer.len() - body.len() / 2,
            _ => answer.len(),
        };
        stream.write_all(&answer[..sent])?;
        if matches!(fault, Some(Fault::Stall | Fault::StallInBody)) {
            incoming.read_to_end(&mut Vec::new())?;
        }
        if sent < answer.len() {
            return Ok(());
        }
    }
}

fn read_request(incoming: &mut impl BufRead) -> io::Result<Request> {
    let mut lines = incoming.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let pair = |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned()));
    let headers: HashMap<String, String> = lines.filter_map(pair).collect();
    let mut body = String::new();
    let len = headers.get("content-length").map_or(0, |len| len.parse().unwrap());
    incoming.take(len).read_to_string(&mut body)?;
    let (method, rest) = first.split_once(" /").ok_or(io::ErrorKind::InvalidData)?;
    let target = rest.split(' ').next().unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (method, path, query) = (method.into(), path.replace("%20", " "), query.into());
    Ok(Request { method, path, query, headers, body, served: 0 })
}
