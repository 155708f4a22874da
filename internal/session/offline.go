package session

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/archive"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/overflow"
	"github.com/heddledb/heddle/internal/placement"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/spill"
)

// stopped is a lone node's directory, open but not running. No time passes: timers that are due fire once it is started.
type stopped struct {
	world   engine.Config
	store   *overflow.Store
	logs    []*replica.Replica // by partition, as far as they have been opened
	engines []*engine.Engine
}

// It has no limit on memory, and keeps little there of the relations that overflow.
const stoppedWarmBytes, stoppedBufferBytes = 32 << 20, 4 << 20

// whileStopped opens partition 0 of a directory for some work.
func whileStopped(config replica.Config, natives map[string]catalog.Native, work func(*stopped) error) (err error) {
	s := &stopped{store: overflow.New(overflow.Config{Dir: config.Dir, BufferBytes: stoppedBufferBytes})}
	s.world = engine.Config{Now: time.Now, Spill: spill.In(config.Dir), Shelf: memory.FixedShelf(s.store, stoppedWarmBytes), Natives: natives}
	if err = s.open(func(m replica.Machine) (*replica.Replica, error) { return replica.Open(config, m) }); err == nil {
		err = work(s)
	}
	for _, log := range slices.Backward(s.logs) {
		err = cmp.Or(err, log.Close())
	}
	return cmp.Or(err, s.world.Spill.Close(), s.store.Close())
}

func (s *stopped) open(open func(replica.Machine) (*replica.Replica, error)) error {
	s.world.Partition = len(s.logs)
	e := engine.New(s.world)
	log, err := open(machine{e, func() {}})
	if err == nil {
		s.logs, s.engines = append(s.logs, log), append(s.engines, e)
	}
	return err
}

// openNext opens the next partition. If the node has no copy, it founds one with the given incarnation.
func (s *stopped) openNext(incarnation uint64) (founded bool, err error) {
	root, n := s.logs[0], len(s.logs)
	if founded = !slices.Contains(root.Held(), n); founded {
		if err := root.Hold(n, incarnation, []replica.Copy{{Node: root.Node(), Incarnation: incarnation}}); err != nil {
			return false, err
		}
	}
	return founded, s.open(func(m replica.Machine) (*replica.Replica, error) { return root.OpenGroup(n, m) })
}

func (s *stopped) layout() (layout *placement.Layout) {
	_ = json.Unmarshal([]byte(s.engines[0].Placement()), &layout) // it is empty, or was written by Marshal
	return layout
}

// finish stores the engines as they now are, under a layout that may be nil.
func (s *stopped) finish(layout *placement.Layout) (err error) {
	if layout != nil {
		err = s.engines[0].Apply(&engine.Commit{Steps: []engine.Step{placementStep(layout)}})
	}
	for _, log := range slices.Backward(s.logs) {
		if err == nil {
			err = log.Checkpoint()
		}
	}
	return err
}

// Restore makes a new directory into that of a lone node which holds a backup. The backup is loaded as it would be at a
// start, so one that this release cannot run is refused.
func Restore(dir string, backup io.Reader) error { return RestoreWith(nil, dir, backup) }

// RestoreWith is Restore for a backup that needs functions in Go.
func RestoreWith(natives map[string]catalog.Native, dir string, backup io.Reader) error {
	checked, err := archive.NewReader(backup)
	if err != nil {
		return err
	}
	contents := bufio.NewReader(checked)
	return whileStopped(replica.Config{Dir: dir}, natives, func(s *stopped) error {
		if err := s.engines[0].Restore(contents); err != nil {
			return err
		}
		if err := s.engines[0].Apply(engine.Rewound(rand.Text())); err != nil {
			return err
		}
		layout := s.layout()
		if layout == nil {
			return s.finish(nil)
		}
		for n := 1; n <= len(layout.Partitions); n++ {
			if _, err := s.openNext(placement.FirstVersion); err != nil {
				return err
			}
			if err := s.engines[n].Restore(contents); err != nil {
				return err
			}
		}
		return s.finish(placement.Alone(len(layout.Partitions), s.logs[0].Node()))
	})
}

// Recovery is what a forced recovery has left behind.
type Recovery struct {
	Nodes      []string // the other members
	Partitions []int    // of which the survivor had no copy, and which are now empty
}

// Recover is replica.Recover, after which it brings the survivor's partitions into line with each other. If it is cut
// short, it must be run again.
func Recover(config replica.Config) (lost Recovery, err error) {
	if lost.Nodes, err = replica.Recover(config); err != nil {
		return lost, err
	}
	err = whileStopped(config, nil, func(s *stopped) error {
		if err := s.engines[0].Apply(engine.Rewound(rand.Text())); err != nil {
			return err
		}
		layout := s.layout()
		if layout == nil {
			return s.finish(nil)
		}
		for n := 1; n <= len(layout.Partitions); n++ {
			founded, err := s.openNext(layout.Version + 1)
			if err != nil {
				return err
			} else if founded {
				lost.Partitions = append(lost.Partitions, n)
			}
		}
		if err := engine.Reconcile(s.engines); err != nil {
			return err
		}
		return s.finish(layout.Survive(s.logs[0].Node(), s.logs[0].Incarnation))
	})
	return lost, err
}
