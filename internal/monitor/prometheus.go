package monitor

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// The bounds of a histogram's buckets go up fourfold, from about a microsecond to about a minute.
const (
	leastBound = time.Duration(1 << 10)
	mostBound  = time.Duration(1 << 36)
)

// Handler serves the statistics to Prometheus, with its usual metrics of Go and the process. It works out rates and
// percentiles for itself, and so is given totals and histograms.
func (m *Monitor) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct{ *Monitor }

// Describe promises nothing ahead of Collect.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	describe := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("heddle_"+name, help+".", nil, nil)
	}
	now := c.moment(time.Now())
	for _, s := range c.gauges(now.at) {
		out <- prometheus.MustNewConstMetric(describe(s.Name, s.Description), prometheus.GaugeValue, s.Value)
	}
	for _, s := range c.totals(now) {
		out <- prometheus.MustNewConstMetric(describe(s.Name, s.Description), prometheus.CounterValue, s.Value)
	}
	for i, t := range c.timings {
		spread, below := now.spreads[i], map[float64]uint64{}
		for bound := leastBound; bound <= mostBound; bound *= 4 {
			below[bound.Seconds()] = uint64(spread.Below(bound))
		}
		out <- prometheus.MustNewConstHistogram(describe(t.name, t.what), uint64(spread.Count()), spread.Sum.Seconds(), below)
	}
}
