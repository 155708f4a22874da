// Package link owns keeping rows the same on two sites: the protocol between them, sending what outboxes hold, merging what
// arrives, and comparing tables. It reaches the data only through sessions, and keeps nothing that is not in the log.
//
// A link has a lane for each priority, which is a connection of its own. Its two ends run the same code. The creator's makes
// the connection, leads any comparison, and alone evicts rows. The other is bound by its role's rights.
package link

import (
	"errors"
	"sync"
	"time"
)

// protocol is the version of all that goes over a connection. A later release that changes it still speaks this one.
const protocol = 1

const (
	// pulse is how long an end may have nothing to say before it says so.
	pulse = 2 * time.Second
	// patience is how long the other end may be silent before the connection counts as cut.
	patience = 5 * pulse
)

// errAgain ends a connection that is to be made anew at once, since what its ends agreed on no longer holds.
var errAgain = errors.New("the link is connecting again")

// Site is the links of one database. The zero Site is ready for use.
type Site struct {
	mu     sync.Mutex
	guests map[string]*guest // by the name of the link's end
	trunks trunks
}
