// A worker's timer, which a browser does not slow down in a hidden tab. The tab's title must stay true there too.
setInterval(() => postMessage(null), 1000);
