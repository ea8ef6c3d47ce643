import { translations } from '../../../platform/languages.ts';

export const subscriptionWordsIn = translations({
  en: {
    window: (name: string): string =>
      `${name.replace('five_hour', '5-hour').replace('seven_day', 'weekly').replaceAll('_', ' ')} limit`,
    used: (window: string, percent: number | null): string =>
      `Subscription, ${window}: ${percent === null ? 'not reached' : `${percent}% used`}.`,
    value: (amount: string): string => `This month's subscription runs would have cost ${amount} on the API.`,
    nearLimit: (window: string): string => `The subscription is near its ${window}.`,
    extraUsage: (window: string): string =>
      `The subscription has reached its ${window}, and answers now count as paid extra usage.`,
  },
  vi: {
    window: (name) =>
      `giới hạn ${name.replace('five_hour', '5 giờ').replace('seven_day', 'tuần').replaceAll('_', ' ')}`,
    used: (window, percent) => `Gói thuê bao, ${window}: ${percent === null ? 'chưa chạm' : `đã dùng ${percent}%`}.`,
    value: (amount) => `Nếu dùng API, các lượt trên gói thuê bao tháng này sẽ tốn ${amount}.`,
    nearLimit: (window) => `Gói thuê bao sắp chạm ${window}.`,
    extraUsage: (window) => `Gói thuê bao đã chạm ${window}; từ giờ các câu trả lời bị tính thêm phí.`,
  },
});
