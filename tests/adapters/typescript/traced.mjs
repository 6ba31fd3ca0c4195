// Makes one call within a trace.
import { Client } from "mitr";

const trace = (headers) => Object.assign(headers, { traceparent: "00-ab-01", baggage: "user=ann" });
const client = new Client({ trace, timeoutMs: 4500 });
console.log((await client.decide("pay", { amount: 5 }, { session: "s" })).verdict);
