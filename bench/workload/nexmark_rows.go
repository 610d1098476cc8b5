package workload

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
)

// These are the references of the Nexmark queries that look at one event at a time.

const chosenCategory = 10

func appendDay(out []byte, millis int64) []byte {
	return time.UnixMilli(millis).UTC().AppendFormat(out, time.DateOnly)
}

func appendMinute(out []byte, millis int64) []byte {
	return time.UnixMilli(millis).UTC().AppendFormat(out, "15:04")
}

func wholeBid(b dataset.Bid, buffer []byte) digest.Row {
	return head(b).Int(b.Price).Int(b.Time).Text(b.Extra(buffer))
}

func withOffer(row digest.Row, b dataset.Bid, buffer []byte) digest.Row {
	row = row.Int(b.ID).Int(b.Price).Int(b.Time).Text(b.StandardChannel(buffer))
	row = row.Text(b.StandardURL(buffer))
	return row.Text(b.Extra(buffer))
}

func withLot(row digest.Row, a dataset.Auction, buffer []byte) digest.Row {
	row = row.Text(a.Item(buffer))
	return row.Text(a.Description(buffer)).Int(a.Reserve()).Int(a.Time).Int(a.Expires()).Int(a.Seller).Int(a.StandardCategory())
}

func withChannel(b dataset.Bid, buffer []byte) digest.Row {
	return digest.Key(b.Bidder).Int(b.Auction).Int(b.Price).Text(b.StandardChannel(buffer))
}

func everyBid(d dataset.Data) digest.Digest { return eachBid(d, wholeBid) }

func convertedBids(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		return head(b).Decimal(b.Price*euroThousandths, 3).Int(b.Time).Text(b.Extra(buffer))
	})
}

func chosenAuctions(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, _ []byte) digest.Row {
		if b.Auction%123 != 0 {
			return 0
		}
		return digest.Key(b.Bidder).Int(b.Auction).Int(b.Price)
	})
}

func localSellers(d dataset.Data) (result digest.Digest) {
	buffer := make([]byte, 0, bufferBytes)
	for n := range d.Count(dataset.Auctions) {
		a := d.Auction(n)
		p := d.Person(a.Seller)
		if a.StandardCategory() == chosenCategory && slices.Contains([]string{"OR", "ID", "CA"}, p.State()) {
			result.Add(withPerson(digest.Key(p.ID).Int(a.ID), p, buffer).Text([]byte(p.State())), 1)
		}
	}
	return result
}

func datedBids(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		row := wholeBid(b, buffer).Text(appendDay(buffer, b.Time))
		return row.Text(appendMinute(buffer, b.Time))
	})
}

func labelledBids(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		key := b.Auction % d.Count(dataset.Labels)
		return digest.Key(key).Int(b.Bidder).Int(b.Auction).Int(b.Price).Int(b.Time).Text(dataset.Label(buffer, key))
	})
}

func classifiedBids(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		thousandths := b.Price * euroThousandths
		if thousandths <= 500_000_000 || thousandths >= 750_000_000 {
			return 0
		}
		daytime := "other"
		switch hour := time.UnixMilli(b.Time).UTC().Hour(); {
		case hour >= 8 && hour <= 18:
			daytime = "day"
		case hour <= 6 || hour >= 20:
			daytime = "night"
		}
		extra := b.Extra(buffer)
		row := digest.Key(b.Bidder).Int(b.Auction).Decimal(thousandths, 3).Text([]byte(daytime)).Int(b.Time)
		return row.Text(extra).Int(int64(bytes.Count(extra, []byte("c"))))
	})
}

func expandedBids(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		a := d.Auction(b.Auction)
		if a.StandardCategory() != chosenCategory {
			return 0
		}
		return withLot(withOffer(digest.Key(a.ID).Int(b.Bidder), b, buffer), a, buffer)
	})
}

func channelIDs(d dataset.Data) digest.Digest {
	known := []string{"apple", "google", "facebook", "baidu"}
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		row := withChannel(b, buffer)
		if id := slices.Index(known, string(bytes.ToLower(b.StandardChannel(buffer)))); id >= 0 {
			return row.Text(strconv.AppendInt(buffer, int64(id), 10))
		}
		if _, id, found := bytes.Cut(b.StandardURL(buffer), []byte("&channel_id=")); found {
			return row.Text(id)
		}
		return 0
	})
}

func urlFolders(d dataset.Data) digest.Digest {
	return eachBid(d, func(b dataset.Bid, buffer []byte) digest.Row {
		row := withChannel(b, buffer)
		for _, folder := range bytes.Split(b.StandardURL(buffer), []byte("/"))[3:6] {
			row = row.Text(folder)
		}
		return row
	})
}
