export type { OpenOptions } from './backup/opened.ts';
export type { Rotation } from './cluster/key-changes.ts';
export type { Observed } from './cluster/observed.ts';
export type { Cause } from './diagnose/evidence.ts';
export type { ErrorCode } from './errors/codes.ts';
export { GarboardError } from './errors/error.ts';
export { EXIT, type ExitCode } from './errors/exit.ts';
export { type Problem, SiteError } from './errors/site-error.ts';
export { type Adoption, adopt } from './import/adopt.ts';
export type { ReportEntry } from './import/core/report.ts';
export type { ImportFormat } from './import/formats.ts';
export { type ImportedSite, type ImportOptions, importSite } from './import/import-site.ts';
export { type InventoryOptions, inventory } from './inventory/inventory.ts';
export type { StackEvent } from './openstack/client/heat.ts';
export type { ApproveStack, StackOutcome } from './openstack/converge.ts';
export type { StackPlan, StackStep } from './openstack/plan/steps.ts';
export { type ApiProxy, type ProxyOptions, withProxy } from './operations/access/proxy.ts';
export { type BackupOptions, type BackupSummary, backup, listBackups, verifyBackup } from './operations/backup.ts';
export { type BundleOptions, type BundleSummary, bundle, verifyBundle } from './operations/bundle.ts';
export {
  apply,
  type ChangeOptions,
  defragment,
  finishAdoption,
  loadImages,
  maintain,
  recover,
  reset,
  restore,
  rotate,
  undoAdoption,
} from './operations/change.ts';
export { type DiagnoseOptions, type Diagnosis, diagnose } from './operations/diagnose.ts';
export { type FromHostOptions, loadFromHost } from './operations/from-host.ts';
export { type JoinScript, type JoinScriptOptions, joinScript, type ServeOptions, serve } from './operations/join.ts';
export { type KubeconfigOptions, kubeconfig } from './operations/kubeconfig.ts';
export {
  openstackApply,
  openstackDestroy,
  openstackPlan,
  openstackTemplate,
  type StackApplyOptions,
  type StackChangeOptions,
  type StackPlanOptions,
} from './operations/openstack.ts';
export type { PlanOptions, ReadOptions } from './operations/options.ts';
export { history, observe, plan, status } from './operations/read.ts';
export type { BackupList, ListedBackup } from './operations/stored-backups/find.ts';
export { type Check, type Verification, type VerifyOptions, verify } from './operations/verify/verify.ts';
export type { Refusal, Step } from './plan/core/step.ts';
export type { Plan, PlannedStep } from './plan/forecast.ts';
export type { Status } from './plan/health/status.ts';
export type { RunEvent } from './run/events.ts';
export type { HistoryEntry } from './run/history.ts';
export type { Approve, Outcome } from './run/loop.ts';
export type { Site, SiteHost } from './schema/site.ts';
export { type LoadedSite, loadDesign, loadSite as load, type SiteDesign } from './site/load/load.ts';
