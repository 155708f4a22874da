package catalog

// A source is a relation with no rows. A sink is the noun for a subscription that has a Connector.
const (
	Source Kind = "source"
	Sink   Kind = "sink"
)

// Connector is what a source or a sink has besides its Duty. It is replaced, and never changed.
type Connector struct {
	Targets     []ID `json:"targets,omitempty"`      // of a source: tables and streams, as they were listed
	DeadLetters ID   `json:"dead_letters,omitempty"` // the stream or table for what is refused, if there is one

	// Removal is the statements that remove what it makes on the far side, should the owner fail to once it is dropped.
	Removal string `json:"removal,omitempty"`

	Events bool  `json:"events,omitempty"` // a sink's query gives those, and not the changes of a relation
	Key    []int `json:"key,omitzero"`     // the slots that tell a sink's rows apart: nil if none do, empty if it has one row
}

// The notes that heddle.connectors shows, besides those of every duty.
const (
	ProgressNote    = "progress"     // the position, for people to read
	RowsNote        = "rows"         // how many have been passed on
	DeadLettersNote = "dead_letters" // how many have been refused
	LagNote         = "lag"          // of a source, in microseconds
)

// DeadLetterColumns are those that a relation must have to take dead letters.
const DeadLetterColumns = "connector text, failed_at timestamptz, code text, error text, origin text, key text, message text, raw bytea"

// uses returns the relations that c, which may be nil, writes to. One may be 0.
func (c *Connector) uses() []ID {
	if c == nil {
		return nil
	}
	return append([]ID{c.DeadLetters}, c.Targets...)
}
