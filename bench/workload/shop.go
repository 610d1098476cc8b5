package workload

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
)

const (
	chosenColumns = "seq customer$ total*"
	salesColumns  = "seq orders units"
	// Each of the steady aggregates has one of salesKeys and one of these many least quantities.
	leastQuantities = 5
)

var orders = []dataset.Source{dataset.Orders}

// Shop holds the workloads on the shop's data.
var Shop = []Workload{
	{Name: "shop-filter", Sources: orders, Layout: shop(digest.Stream, chosenColumns), Reference: chosenOrders(1)},
	{Name: "shop-ten-filters", Sources: orders, Layout: shop(digest.Stream, chosenColumns), Reference: chosenOrders(10), Sinks: 10},
	{Name: "shop-partition-by", Sources: orders, Layout: shop(digest.Stream, "seq id$ shop$ total*"), Reference: ordersByCustomer},
	{Name: "shop-copy", Sources: orders, Reference: copiedOrders,
		Layout: shop(digest.Stream, "seq customer$ shop$ status$ quantity total* placed$ address* tags* context$")},
	{Name: "shop-explode", Sources: orders, Layout: shop(digest.Stream, "seq total* tag$"), Reference: orderTags},
	{Name: "shop-paths-and-dates", Sources: orders, Layout: shop(digest.Stream, "seq os$ build$ minute$"), Reference: orderContexts},
	{Name: "shop-enrichment", Sources: []dataset.Source{dataset.Orders, dataset.Customers}, Reference: enrichedOrders,
		Layout: shop(digest.Stream, "seq total* name$ tier$")},
	{Name: "shop-count-distinct", Sources: orders, Layout: shop(digest.Table, "orders customers"), Reference: shopCustomers,
		MinEvents: 2_000_000, MemoryBytes: 64 << 20},
}

// Steady holds the workloads that are fed at a steady rate. The first column of each is the number of the last order that the row reflects.
var Steady = []Workload{
	Shop[0],
	{Name: "shop-aggregate", Sources: orders, Layout: shop(digest.Table, salesColumns), Reference: sales(1)},
	{Name: "shop-20-aggregates", Sources: orders, Layout: shop(digest.Table, salesColumns), Reference: sales(20), Sinks: 20},
	{Name: "shop-chain", Sources: orders, Layout: shop(digest.Table, salesColumns), Reference: chain, Stages: 2},
}

func shop(kind digest.Kind, values string) digest.Layout {
	l := layout(kind, dataset.Shop, values)
	l.Keys = columns("key$")
	return l
}

// eachOrder lets add count the rows of each order. The buffer is for text fields.
func eachOrder(d dataset.Data, add func(result *digest.Digest, o dataset.Order, buffer []byte)) (result digest.Digest) {
	buffer := make([]byte, 0, bufferBytes)
	for n := range d.Count(dataset.Orders) {
		add(&result, d.Order(n), buffer)
	}
	return result
}

func orderHead(o dataset.Order, buffer []byte) digest.Row {
	return digest.TextKey(o.ID(buffer)).Int(o.Seq)
}

var orderFilters = []func(o dataset.Order, buffer []byte) bool{
	func(o dataset.Order, _ []byte) bool { return o.Total > 900 },
	func(o dataset.Order, _ []byte) bool { return o.Status == "refunded" },
	func(o dataset.Order, _ []byte) bool { return o.Quantity == 10 && o.Total < 500 },
	func(o dataset.Order, _ []byte) bool { return o.Latitude > 85 },
	func(o dataset.Order, _ []byte) bool { return o.Shop == 42 },
	func(o dataset.Order, _ []byte) bool { return o.Status == "open" && o.Quantity < 3 },
	func(o dataset.Order, _ []byte) bool { return slices.Contains(o.Tags, "gift") },
	func(o dataset.Order, buffer []byte) bool { return bytes.HasPrefix(o.CustomerID(buffer), []byte("a")) },
	func(o dataset.Order, _ []byte) bool { return o.Seq%50 == 0 },
	func(o dataset.Order, _ []byte) bool { return o.Total*float64(o.Quantity) < 100 },
}

func chosenOrders(filters int) func(dataset.Data) digest.Digest {
	return func(d dataset.Data) digest.Digest {
		return eachOrder(d, func(result *digest.Digest, o dataset.Order, buffer []byte) {
			for sink, passes := range orderFilters[:filters] {
				if passes(o, buffer) {
					var one digest.Digest
					one.Add(orderHead(o, buffer).Text(o.CustomerID(buffer)).Double(o.Total), 1)
					result.Merge(one.InSink(sink))
				}
			}
		})
	}
}

func ordersByCustomer(d dataset.Data) digest.Digest {
	return eachOrder(d, func(result *digest.Digest, o dataset.Order, buffer []byte) {
		result.Add(digest.TextKey(o.CustomerID(buffer)).Int(o.Seq).Text(o.ID(buffer)).Text(o.ShopName(buffer)).Double(o.Total), 1)
	})
}

func copiedOrders(d dataset.Data) digest.Digest {
	return eachOrder(d, func(result *digest.Digest, o dataset.Order, buffer []byte) {
		row := orderHead(o, buffer).Text(o.CustomerID(buffer)).Text(o.ShopName(buffer)).String(o.Status).Int(o.Quantity).Double(o.Total)
		row = row.Text(o.Placed(buffer)).String("city").Text(o.CityName(buffer)).String("lat").Double(o.Latitude)
		for _, tag := range o.Tags {
			row = row.String(tag)
		}
		result.Add(row.Text(fmt.Appendf(buffer, `{"app": {"os": "%s", "build": %d}}`, o.System, o.Build)), 1)
	})
}

func orderTags(d dataset.Data) digest.Digest {
	return eachOrder(d, func(result *digest.Digest, o dataset.Order, buffer []byte) {
		row := orderHead(o, buffer).Double(o.Total)
		for _, tag := range o.Tags {
			result.Add(row.String(tag), 1)
		}
	})
}

func orderContexts(d dataset.Data) digest.Digest {
	return eachOrder(d, func(result *digest.Digest, o dataset.Order, buffer []byte) {
		row := orderHead(o, buffer).String(o.System).Text(strconv.AppendInt(buffer, o.Build, 10))
		result.Add(row.Text(time.UnixMilli(o.Time).UTC().AppendFormat(buffer, "02/01/2006 15:04")), 1)
	})
}

func enrichedOrders(d dataset.Data) digest.Digest {
	return eachOrder(d, func(result *digest.Digest, o dataset.Order, buffer []byte) {
		c := d.Customer(o.Customer)
		result.Add(digest.TextKey(c.ID(buffer)).Int(o.Seq).Double(o.Total).Text(c.Name(buffer)).String(c.Tier), 1)
	})
}

func shopCustomers(d dataset.Data) (result digest.Digest) {
	byShop := make([][]int64, dataset.Shops)
	for n := range d.Count(dataset.Orders) {
		o := d.Order(n)
		byShop[o.Shop] = append(byShop[o.Shop], o.Customer)
	}
	for shop, customers := range byShop {
		if count := int64(len(customers)); count > 0 {
			slices.Sort(customers)
			row := digest.TextKey(dataset.Order{Shop: int64(shop)}.ShopName(nil))
			result.Add(row.Int(count).Int(int64(len(slices.Compact(customers)))), count)
		}
	}
	return result
}

// salesKeys are the shop, the customer, the city, and a cohort: the first three letters of the customer's id.
var salesKeys = []func(dataset.Order, []byte) []byte{
	dataset.Order.ShopName, dataset.Order.CustomerID, dataset.Order.CityName,
	func(o dataset.Order, buffer []byte) []byte { return o.CustomerID(buffer)[:3] },
}

// salesBy groups orders by a key and sums their units. It leaves out those with no units.
func salesBy(d dataset.Data, key func(dataset.Order, []byte) []byte, units func(dataset.Order) int64) (result digest.Digest) {
	type group struct{ last, orders, units int64 }
	groups, buffer := map[digest.Row]group{}, make([]byte, 0, bufferBytes)
	for n := range d.Count(dataset.Orders) {
		if o := d.Order(n); units(o) > 0 {
			row := digest.TextKey(key(o, buffer))
			groups[row] = group{o.Seq, groups[row].orders + 1, groups[row].units + units(o)}
		}
	}
	for row, g := range groups {
		result.Add(row.Int(g.last).Int(g.orders).Int(g.units), g.orders)
	}
	return result
}

func sales(aggregates int) func(dataset.Data) digest.Digest {
	return func(d dataset.Data) (result digest.Digest) {
		for sink := range aggregates {
			result.Merge(salesBy(d, salesKeys[sink/leastQuantities], func(o dataset.Order) int64 {
				if o.Quantity <= int64(sink%leastQuantities) {
					return 0
				}
				return o.Quantity
			}).InSink(sink))
		}
		return result
	}
}

func chain(d dataset.Data) digest.Digest {
	return salesBy(d, dataset.Order.ShopName, func(o dataset.Order) int64 {
		if o.Status == "refunded" {
			return 0
		}
		return 12 * o.Quantity
	})
}
