package workload

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluice-sql/sluice/bench/digest"
	"github.com/sluice-sql/sluice/bench/nexmark"
)

// These are the references of aggregations.

type totals struct{ bids, total, highest int64 }

func (t totals) add(price int64) totals {
	return totals{t.bids + 1, t.total + price, max(t.highest, price)}
}

func (t totals) addTo(result *digest.Digest, row digest.Row) {
	result.Add(row.Int(t.bids).Int(t.total).Int(t.highest), t.bids)
}

func bidder(b nexmark.Bid) int64  { return b.Bidder }
func auction(b nexmark.Bid) int64 { return b.Auction }
func visitor(b nexmark.Bid) int64 { return b.Visitor }

// groupBy leaves out the bids for which key is negative.
func groupBy(key func(nexmark.Bid) int64) func(nexmark.Data) digest.Digest {
	return func(d nexmark.Data) (result digest.Digest) {
		groups := map[int64]totals{}
		for b := range d.AllBids() {
			if k := key(b); k >= 0 {
				groups[k] = groups[k].add(b.Price)
			}
		}
		for k, t := range groups {
			t.addTo(&result, digest.Key(k))
		}
		return result
	}
}

func pipeline(d nexmark.Data) digest.Digest {
	return groupBy(func(b nexmark.Bid) int64 {
		if b.Price < 500_000 {
			return -1
		}
		return d.Person(b.Bidder).Region
	})(d)
}

func largeState(d nexmark.Data) (result digest.Digest) {
	type group struct {
		totals
		note []byte
	}
	groups := make([]group, nexmark.Devices)
	var extra []byte
	for b := range d.AllBids() {
		g := &groups[b.Device]
		g.totals, extra = g.add(b.Price), b.Extra(extra[:0])
		if bytes.Compare(extra, g.note) > 0 {
			g.note = append(g.note[:0], extra...)
		}
	}
	for device, g := range groups {
		if g.bids > 0 {
			result.Add(digest.Key(int64(device)).Int(g.bids).Int(g.total).Text(g.note), g.bids)
		}
	}
	return result
}

// timeWindows makes windows of 10 seconds, which start every advance milliseconds.
func timeWindows(key func(nexmark.Bid) int64, advance int64) func(nexmark.Data) digest.Digest {
	const size = 10_000
	return func(d nexmark.Data) (result digest.Digest) {
		open := map[int64]map[int64]totals{}
		closeUpTo := func(time int64) {
			for start, groups := range open {
				if start+size+nexmark.MaxDelay <= time {
					for k, t := range groups {
						t.addTo(&result, digest.Key(k).Int(start/1000))
					}
					delete(open, start)
				}
			}
		}
		for b := range d.AllBids() {
			for start := b.Time / advance * advance; start > b.Time-size; start -= advance {
				if open[start] == nil {
					closeUpTo(b.Time)
					open[start] = map[int64]totals{}
				}
				groups, k := open[start], key(b)
				groups[k] = groups[k].add(b.Price)
			}
		}
		closeUpTo(d.Bid(-1).Time)
		return result
	}
}

func sessions(d nexmark.Data) (result digest.Digest) {
	const gap = 500
	type offer struct{ time, price int64 }
	byBidder := make([][]offer, d.Count(nexmark.Persons))
	for b := range d.AllBids() {
		byBidder[b.Bidder] = append(byBidder[b.Bidder], offer{b.Time, b.Price})
	}
	for bidder, offers := range byBidder {
		slices.SortFunc(offers, func(a, b offer) int { return cmp.Compare(a.time, b.time) })
		var t totals
		for i, o := range offers {
			if t = t.add(o.price); i+1 == len(offers) || offers[i+1].time-o.time > gap {
				first := offers[i+1-int(t.bids)]
				t.addTo(&result, digest.Key(int64(bidder)).Int(first.time/1000))
				t = totals{}
			}
		}
	}
	return result
}
