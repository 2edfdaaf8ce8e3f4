/** The parts of an agent's record that the page reads. */
export interface Agent {
  id: string;
  cli?: string;
  model?: string;
  alias_of?: string;
  effort_levels?: string[];
  default_effort?: string;
  default_effort_source?: string;
  default: boolean;
  problem?: string;
}
