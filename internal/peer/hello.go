package peer

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Versions are those that a release can work with, both included.
type Versions struct{ Oldest, Newest int }

func (v Versions) overlap(w Versions) bool { return v.Oldest <= w.Newest && w.Oldest <= v.Newest }

func (v Versions) String() string {
	if v.Oldest == v.Newest {
		return fmt.Sprint(v.Oldest)
	}
	return fmt.Sprint(v.Oldest, " to ", v.Newest)
}

// Identity is what a node says of itself on every connection.
type Identity struct {
	Node     string   // its id; empty for a command, which is no node
	Cluster  string   // the id of its cluster; empty while it has none
	Address  string   // where its port is reached
	Protocol Versions // of what the services say
	Format   Versions // of the data that they carry
	Clock    string   // the kind that it runs by; empty for a command
}

// A hello is the first message in each direction, once both ends are authenticated: two bytes of length, then JSON.
// No release may change that, or the meaning of a field.
type hello struct {
	Identity
	To      string        `json:",omitempty"` // the node that is wanted, in the caller's cluster; empty for any node
	Service string        `json:",omitempty"`
	Refusal *sqlerr.Error `json:",omitempty"`
}

func (h *hello) write(w io.Writer) error {
	body, err := json.Marshal(h)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body...))
	}
	return err
}

func (h *hello) read(r io.Reader) error {
	var length uint16
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return err
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return json.Unmarshal(body, h)
}

// refusal says why the node self does not take the call, or is nil.
func (h *hello) refusal(self Identity) *sqlerr.Error {
	incompatible := func(what string, ours, theirs Versions) *sqlerr.Error {
		return sqlerr.New(sqlerr.FeatureNotSupported, "the node at %s has %s version %v, but its caller has %v",
			self.Address, what, ours, theirs).WithHint("Upgrade one release at a time.")
	}
	switch {
	case !self.Protocol.overlap(h.Protocol):
		return incompatible("protocol", self.Protocol, h.Protocol)
	case !self.Format.overlap(h.Format):
		return incompatible("format", self.Format, h.Format)
	case h.Clock != "" && h.Clock != self.Clock:
		return sqlerr.New(sqlerr.InvalidParameterValue, "the node at %s has a %s clock, but the one at %s has a %s clock",
			self.Address, self.Clock, h.Address, h.Clock).WithHint("Start every node with the same --clock.")
	case h.To != "" && h.To != self.Node:
		return sqlerr.New(sqlerr.ConnectionFailure, "another node now has the address %s", self.Address)
	case h.To != "" && h.Cluster != self.Cluster:
		return sqlerr.New(sqlerr.ConnectionFailure, "the node at %s belongs to another cluster", self.Address)
	}
	return nil
}
