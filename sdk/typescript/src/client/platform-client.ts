import type { Permission, SkillDefinition, ToolDefinition } from '../declarations.js';
import { type JsonObject, SUBMIT } from '../wire.js';
import { Artifacts } from './artifacts.js';
import { pathSegment } from './http.js';
import type { Applied, AuditEvent, Caller, Surface, SurfaceStatus } from './results.js';

/** An agent, a tool, a grant or a skill. */
export type Resource = JsonObject & { id: string };

export interface Grant {
  toolId: string;
  agentId: string;
  permissions?: Permission[];
  conditions?: JsonObject;
}

/** Use it as `new PlatformClient('http://localhost:4000', { token })`. */
export class PlatformClient extends Artifacts {
  me(): Promise<Caller> {
    return this.get('/api/me');
  }

  /** Makes the configuration match `resources`, in one transaction. */
  apply(
    resources: Record<string, JsonObject[]>,
    options: { dryRun?: boolean; prune?: boolean } = {},
  ): Promise<Applied> {
    return this.post('/api/apply', { resources, ...options });
  }

  registerAgent(agent: JsonObject & { name: string }): Promise<Resource> {
    return this.post('/api/agents', agent);
  }

  async getAgent(agentId: string): Promise<Resource> {
    return this.get(`/api/agents/${pathSegment(agentId)}`);
  }

  async updateAgent(agentId: string, changes: JsonObject): Promise<Resource> {
    return this.patch(`/api/agents/${pathSegment(agentId)}`, changes);
  }

  listAgents(filters: { limit?: number } = {}): Promise<Resource[]> {
    return this.list('/api/agents', filters);
  }

  createTool(tool: Omit<ToolDefinition, 'conditions'> | JsonObject): Promise<Resource> {
    return this.post('/api/tools', tool);
  }

  listTools(filters: { limit?: number } = {}): Promise<Resource[]> {
    return this.list('/api/tools', filters);
  }

  /** Grants the tool. A developer's grant waits for an administrator's approval. */
  async grantTool({ toolId, ...grant }: Grant): Promise<Resource> {
    const path = `/api/tools/${pathSegment(toolId)}/grants`;
    return this.post(path, { permissions: ['read', 'execute'], ...grant });
  }

  createSkill(skill: SkillDefinition & { id?: string }): Promise<Resource> {
    return this.post('/api/skills', skill);
  }

  listSkills(filters: { limit?: number } = {}): Promise<Resource[]> {
    return this.list('/api/skills', filters);
  }

  async assignSkill({ agentId, skillId }: { agentId: string; skillId: string }): Promise<Resource> {
    return this.post(`/api/agents/${pathSegment(agentId)}/skills`, { skillId });
  }

  listSurfaces(
    filters: { status?: SurfaceStatus; runId?: string; limit?: number } = {},
  ): Promise<Surface[]> {
    return this.list('/api/surfaces', filters);
  }

  async getSurface(surfaceId: string): Promise<Surface> {
    return this.get(`/api/surfaces/${pathSegment(surfaceId)}`);
  }

  /**
   * Votes to approve. The surface stays pending until it reaches its quorum. `editedArgs` replaces
   * all of the call's arguments.
   */
  approve(surfaceId: string, more: { reason?: string; editedArgs?: JsonObject } = {}) {
    return this.answer(surfaceId, { ...more, confirmed: true });
  }

  reject(surfaceId: string, more: { reason?: string } = {}) {
    return this.answer(surfaceId, { ...more, confirmed: false });
  }

  /** Submits an A2UI action's context, such as `{ selected: ['retry'] }`. */
  async answer(
    surfaceId: string,
    context: JsonObject,
    { action = SUBMIT, dataModel }: { action?: string; dataModel?: JsonObject } = {},
  ): Promise<Surface> {
    const body = { action: { kind: 'event', name: action, context }, dataModel };
    return this.post(`/api/surfaces/${pathSegment(surfaceId)}/resolve`, body);
  }

  listAuditEvents(
    filters: { runId?: string; actor?: string; tool?: string; type?: string; limit?: number } = {},
  ): Promise<AuditEvent[]> {
    return this.list('/api/audit', filters);
  }
}
