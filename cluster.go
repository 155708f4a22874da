package heddle

import (
	"context"
	"time"

	"github.com/heddledb/heddle/internal/replica"
)

// Cluster makes a database one node of several, each of which takes any statement.
type Cluster struct {
	// Listen is the HOST:PORT on which this node talks to the others.
	Listen string
	// Advertise is the HOST:PORT at which they reach it, if that is not Listen.
	Advertise string
	// Join lists those addresses of the first members, and may include this node's. To found a cluster all must answer,
	// and at most one may hold data. A later node needs only one of them. Only a node with data may list none.
	Join []string
	// Secret is the same on every node: at least 16 bytes, chosen at random. Whoever has it has all the data.
	Secret []byte
	// Copies is how many nodes vote in each partition. A commit returns once most of those have it. 0 is 3.
	Copies int
	// LostAfter is how long a node may be down before its copies of partitions are made again on others. 0 is 20 seconds.
	LostAfter time.Duration
}

func (c *Cluster) internal() *replica.Cluster {
	if c == nil {
		return nil
	}
	return &replica.Cluster{Listen: c.Listen, Advertise: c.Advertise, Join: c.Join, Secret: c.Secret, Copies: c.Copies, LostAfter: c.LostAfter}
}

// Ready returns nil if the database can serve, and else why not. A new or returning node of a cluster cannot until it
// has caught up, and Ready waits for that as long as ctx allows. Afterwards it answers at once.
func (db *DB) Ready(ctx context.Context) error { return public(db.database.Ready(ctx)) }
