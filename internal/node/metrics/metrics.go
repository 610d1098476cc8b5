// Package metrics describes Prometheus metrics whose values are read when they are scraped,
// from counts that Sluice keeps anyway. A Metric is safe to share; a Scrape is not.
package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// Namespace starts the name of each metric.
const Namespace = "sluice"

// Metric is a gauge, or a counter if its name ends in _total.
type Metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// New describes a metric.
func New(name, help string, labels ...string) Metric {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return Metric{prometheus.NewDesc(Namespace+"_"+name, help, labels, nil), kind}
}

// Scrape takes the values of one scrape.
type Scrape chan<- prometheus.Metric

// Set gives a metric's value for these labels, once in a scrape.
func (s Scrape) Set(m Metric, value int64, labels ...string) {
	metric, err := prometheus.NewConstMetric(m.desc, m.kind, float64(value), labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(m.desc, err)
	}
	s <- metric
}

// Flag sets a metric to 1 or 0.
func (s Scrape) Flag(m Metric, set bool, labels ...string) {
	var value int64
	if set {
		value = 1
	}
	s.Set(m, value, labels...)
}

// States gives a count for each value of a protobuf enum, whose name without the prefix is the last label.
func (s Scrape) States(m Metric, names map[int32]string, prefix string, counts map[int32]int64, labels ...string) {
	for state, name := range names {
		if state != 0 {
			s.Set(m, counts[state], append(labels, strings.ToLower(strings.TrimPrefix(name, prefix)))...)
		}
	}
}

// Collector is a prometheus.Collector that calls a function at each scrape.
type Collector func(Scrape)

// Describe names nothing, as the metrics come and go with queries.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect calls the function.
func (c Collector) Collect(out chan<- prometheus.Metric) { c(out) }
