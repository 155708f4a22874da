package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/heddledb/heddle/client"
)

func Example() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Config{URL: "postgres://one:30303,two:30303"})
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	type Position struct {
		Symbol   string
		Quantity int64
	}
	const query = "SELECT symbol, sum(quantity) AS quantity FROM trades WHERE account = $1 GROUP BY symbol"
	positions, err := client.Subscribe[Position](ctx, c, query, client.SubscribeOptions{}, "a")
	if err != nil {
		log.Print(err)
		return
	}
	defer positions.Close()
	for commit, err := range positions.Commits(ctx) {
		fmt.Println(commit.Changes, err)
	}
}
