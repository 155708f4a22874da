package split

import (
	"fmt"
	"strings"

	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/plan"
)

// Explain describes the merge, and then each share with where it runs among so many partitions. Describe gives the lines
// for one part, and is told the first partition that runs it, or 0 for the merge.
func (p *Plan) Explain(partitions int, describe func(q *flow.Query, partition int) []string) (lines []string) {
	add := func(heading string, part []string) {
		lines = append(lines, heading)
		for _, line := range part {
			lines = append(lines, "  "+line)
		}
	}
	heading := "At the merge"
	plan.Walk(p.Merge.Root, func(n plan.Node) {
		if j, ok := n.(*plan.Join); ok && scanned(j.Left) != nil && scanned(j.Right) != nil {
			heading = "At the merge, which joins what is not colocated"
		}
	})
	add(heading, describe(p.Query, 0))
	for _, share := range p.Shares {
		numbers, where := share.Partitions(partitions), "all partitions"
		switch list := strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ", "); {
		case len(numbers) == 1:
			where = "partition " + list
		case len(numbers) < partitions:
			where = "partitions " + list
		}
		add("In "+where+", for "+share.Inlet.Name, describe(share.Query, numbers[0]))
	}
	return lines
}
