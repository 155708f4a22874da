package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestForeignTable(t *testing.T) {
	t.Parallel()
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": "c%s"}`, r.URL.Query().Get("id"))
	}))
	defer source.Close()
	s := serve(t, "--memory")
	s.sql(fmt.Sprintf(`create foreign table customers (id int primary key, name text) from http with (url = '%s?id={id}');
		create stream clicks (customer int)`, source.URL)).succeeds()
	watcher := s.sql("subscribe (select name from clicks join customers on id = customer) with (markers)")
	watcher.await("commit")
	s.sql("insert into clicks values (7)").succeeds()
	watcher.await("insert.*c7")
	source.Close()
	s.sql("copy (select name from customers where id = 7) to stdout").prints("c7\n")
	s.sql("select name from customers where id = 8").fails("HV00N")

	misspelt := s.client("create foreign table t (id int primary key) from http with (url = 'hunter2' x);", "sql")
	if misspelt.fails("42601"); strings.Contains(misspelt.stderr.String(), "hunter2") {
		t.Errorf("a secret is shown: %s", &misspelt.stderr)
	}
}
