package transcript

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/heddledb/heddle/internal/session"
)

func TestListenerMovesWithTheOwner(t *testing.T) { simulate(t, listenerMovesWithTheOwner) }

// The first owner is lost in the middle of its call for row 2.
func listenerMovesWithTheOwner(t *testing.T) {
	var mu sync.Mutex
	var calls []string
	stuck := make(chan struct{})
	outside := func(f *session.Frame, c *session.Change) (bool, error) {
		mu.Lock()
		calls = append(calls, fmt.Sprint(c.New[0].Int(), c.Repeat))
		mu.Unlock()
		if c.New[0].Int() == 2 && !c.Repeat {
			close(stuck)
			<-f.Context().Done()
		}
		return true, nil
	}
	c := newTrio(t, false, func(config *session.Config) { config.Routines = map[string]session.Native{"outside": {Trigger: outside}} })
	owner, second, third := c.cast()
	second.answers("", `CREATE TABLE t (id int); CREATE TABLE copied (id int); CREATE TABLE gate (open bool); INSERT INTO gate VALUES (true);
		CREATE FUNCTION outside() RETURNS trigger LANGUAGE go AS 'outside';
		CREATE FUNCTION inside() RETURNS trigger LANGUAGE sql AS 'INSERT INTO copied VALUES (new.id); UPDATE gate SET open = true';
		CREATE LISTENER outside AFTER INSERT ON t EXECUTE FUNCTION outside();
		CREATE LISTENER inside AFTER INSERT ON t EXECUTE FUNCTION inside()`, "CREATE LISTENER")
	add := func(id int) { third.answers("", fmt.Sprintf("INSERT INTO t VALUES (%d)", id), "INSERT 0 1") }
	settle := func() { third.comesTo("", "SELECT state FROM heddle.listeners", "idle, idle") }

	add(1)
	settle()
	owner.answers("gate", "BEGIN; UPDATE gate SET open = false", "UPDATE 1")
	add(2)
	<-stuck
	c.isolate(owner)
	second.comesTo("", "SELECT count(*) FROM copied", "2")
	add(3)
	settle()
	c.fabric.Heal()
	owner.comesTo("", "SELECT id FROM copied ORDER BY id", "1, 2, 3")

	mu.Lock()
	defer mu.Unlock()
	if want := []string{"1 false", "2 false", "2 true", "3 false"}; !slices.Equal(calls, want) {
		t.Errorf("the calls were %q, want %q", calls, want)
	}
}
