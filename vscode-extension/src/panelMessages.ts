/** What the map panel's page and the extension say to each other. */

import type { MapResult } from "./protocol";

export type ToPage = { map: MapResult; file: string } | { notice: string };

/** The room for pictures, in columns; a line to go to, from 1; or a config to show. */
export type FromPage = { columns: number } | { line: number } | { config: string };
