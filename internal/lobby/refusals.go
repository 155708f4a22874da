package lobby

import (
	"log/slog"
	"net"
	"sync"
	"time"
)

// refusalsPerSecond keeps strangers from filling the log.
const refusalsPerSecond = 10

// Refusals logs why clients were not let in.
type Refusals struct {
	Logger *slog.Logger

	mutex    sync.Mutex
	second   time.Time // when the present one began
	logged   int       // in it
	unlogged int       // since the last line
}

// Note logs a reason, unless there have been too many of late.
func (r *Refusals) Note(conn net.Conn, reason string, args ...any) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if time.Since(r.second) >= time.Second {
		r.second, r.logged = time.Now(), 0
	}
	if r.logged == refusalsPerSecond {
		r.unlogged++
		return
	}
	if args = append(args, "client", conn.RemoteAddr()); r.unlogged > 0 {
		args = append(args, "unlogged", r.unlogged)
	}
	r.logged, r.unlogged = r.logged+1, 0
	r.Logger.Warn(reason, args...)
}
