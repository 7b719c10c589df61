/** What an agent needs. `agentic register` reads these from its card. */

import type { JsonObject } from './wire.js';

export type Permission = 'read' | 'write' | 'execute';
export type RiskClassification = 'supervised' | 'semi-autonomous' | 'autonomous';

/** A tool that the platform has already. */
export interface ToolRequirement {
  toolId: string;
  /** Finds the tool where none has that id. */
  name?: string;
  /** By default, `read` and `execute`. */
  permissions?: Permission[];
  conditions?: JsonObject;
}

/** A tool to create, and to grant to the agent. */
export interface ToolDefinition {
  name: string;
  mcpEndpoint: string;
  description?: string;
  riskLevel?: 'low' | 'medium' | 'high' | 'critical';
  category?: string;
  inputSchema?: JsonObject;
  outputSchema?: JsonObject;
  /** Of its grant. */
  conditions?: JsonObject;
}

/** A skill that the platform has already. */
export interface SkillRequirement {
  skillId: string;
}

/** A skill to create, and to assign to the agent. */
export interface SkillDefinition {
  name: string;
  instructions: string;
  description?: string;
  category?: string;
  tags?: string[];
  visibility?: 'private' | 'tenant';
}
