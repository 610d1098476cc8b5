package workload

import (
	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
)

const (
	bidColumns      = "id auction price ts extra$"
	offerColumns    = "id price ts channel$ url$ extra$"
	lotColumns      = "item$ description$ reserve starts expires seller category"
	bandColumns     = "bids low_bids middle_bids high_bids"
	audienceColumns = bandColumns + " bidders low_bidders middle_bidders high_bidders auctions low_auctions middle_auctions high_auctions"
)

// Nexmark holds the 23 queries of that benchmark.
var Nexmark = []Workload{
	query("q0", bids, digest.Stream, "", bidColumns, everyBid),
	query("q1", bids, digest.Stream, "", "id auction euros ts extra$", convertedBids),
	query("q2", bids, digest.Stream, "", "auction price", chosenAuctions),
	query("q3", sellers, digest.Stream, "", "lot name$ city$ state$", localSellers),
	query("q4", bidsAndAuctions, digest.Table, "", "average sold", categoryAverages),
	query("q5", bids, digest.Windows, "", "since bids", hotAuctions),
	query("q6", bidsAndAuctions, digest.Table, "", "seller average", sellerAverages),
	query("q7", bids, digest.Stream, "", "bidder id auction ts extra$", highestBids),
	query("q8", sellers, digest.Windows, "", "name$ since", newSellers),
	query("q9", bidsAndAuctions, digest.Table, "", lotColumns+" bidder id price ts extra$", winningBids),
	query("q10", bids, digest.Stream, "", bidColumns+" day$ minute$", datedBids),
	query("q11", bids, digest.Windows, "", "since bids", sessions(10_000, totals.addCountTo)),
	query("q12", bids, digest.Windows, "", "since bids", timeWindows(bidder, 10_000, totals.addCountTo)),
	query("q13", []dataset.Source{dataset.Bids, dataset.Labels}, digest.Stream, "", "bidder auction price ts label$", labelledBids),
	query("q14", bids, digest.Stream, "", "auction euros daytime$ ts extra$ letters", classifiedBids),
	query("q15", bids, digest.Table, "day$", audienceColumns, dailyAudiences),
	query("q16", bids, digest.Table, "channel$ day$", "minute$ "+audienceColumns, channelAudiences),
	query("q17", bids, digest.Table, "auction day$", bandColumns+" lowest highest average total", auctionStatistics),
	query("q18", bids, digest.Table, "bidder auction", offerColumns, lastBids),
	query("q19", bids, digest.Table, "auction place", "bidder "+offerColumns, topBids),
	query("q20", bidsAndAuctions, digest.Stream, "", "bidder "+offerColumns+" "+lotColumns, expandedBids),
	query("q21", bids, digest.Stream, "", "auction price channel$ channel_id$", channelIDs),
	query("q22", bids, digest.Stream, "", "auction price channel$ dir1$ dir2$ dir3$", urlFolders),
}

func query(name string, sources []dataset.Source, kind digest.Kind, keys, values string, reference func(dataset.Data) digest.Digest) Workload {
	l := layout(kind, dataset.Standard, values)
	l.Keys = columns(keys)
	return Workload{Name: name, Sources: sources, Layout: l, Reference: reference}
}
