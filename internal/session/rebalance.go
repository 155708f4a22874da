package session

import (
	"slices"
	"strconv"

	"github.com/heddledb/heddle/internal/placement"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// rebalance changes the layout by hand. It returns once the partitions have followed, but the change stands if it fails or
// is cancelled meanwhile.
func (s *Session) rebalance(statement *sql.Rebalance) error {
	if s.explicit {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "REBALANCE cannot run inside a transaction block")
	}
	if err := s.checkWritable("REBALANCE"); err != nil {
		return err
	}
	t, ps := s.tenure, s.db.partitions
	number, _ := strconv.Atoi(statement.Partition) // one that is too great is out of range anyway
	asked, err := t.changeLayout(func(layout *placement.Layout) (*placement.Layout, error) {
		switch {
		case layout == nil:
			return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "there are no partitions to place").
				WithHint("They are made with the first partitioned table or stream.")
		case statement.Verb == "partition":
			return ps.move(layout, number, statement)
		case statement.Verb == "":
			return layout.Rebalance(), nil
		}
		return layout.Pause(statement.Verb == "pause"), nil
	})
	if err != nil || ps.census == nil || statement.Verb == "pause" || statement.Verb == "resume" {
		return err
	}
	return ps.until(s.ctx, func() (bool, error) {
		layout := ps.layout()
		cluster := t.survey(layout)
		switch {
		case t.life.Err() != nil:
			return false, errMoved
		case number == 0:
			return layout.Balanced(cluster), nil
		case !layout.Pursues(number, asked, cluster):
			return false, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the move of partition %d has not been finished", number).
				WithDetail("One of its nodes is down, or it has been told to go elsewhere.").WithHint("See heddle.partitions.")
		}
		return layout.Follows(number, cluster), nil
	})
}

func (ps *partitions) move(layout *placement.Layout, number int, statement *sql.Rebalance) (*placement.Layout, error) {
	if number < 1 || number > len(layout.Partitions) {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "partition %s cannot be moved", statement.Partition).
			WithDetail("Those that can are numbered from 1 to %d. Partition 0 is on every node.", len(layout.Partitions))
	}
	to, err := ps.member(statement.To)
	if err != nil {
		return nil, err
	} else if to.State != replica.Up {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "node %q is %s", to.Name, to.State)
	}
	var from replica.Member
	if statement.From != nil {
		if from, err = ps.member(*statement.From); err != nil {
			return nil, err
		}
	}
	next, err := layout.Move(number, from.ID, to.ID)
	if err != nil {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "partition %d cannot be moved: %v", number, err)
	}
	return next, nil
}

func (ps *partitions) member(name string) (replica.Member, error) {
	members := []replica.Member{{ID: loneNode, Name: ps.db.nodeName(), State: replica.Up}}
	if ps.db.replica != nil {
		members = ps.db.replica.Members()
	}
	if at := slices.IndexFunc(members, func(m replica.Member) bool { return m.Name == name }); at >= 0 {
		return members[at], nil
	}
	return replica.Member{}, sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name)
}
